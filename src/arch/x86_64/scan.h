// One pass over all the bytes of an image, for whatever looks like a reference to its code. It
// decodes nothing, so it finds all that are there and some that are not.
#pragma once

#include "arch/x86_64/code.h"
#include "arch/x86_64/reference_index.h"

static inline const struct far_reference *scan_numbered(const struct reference_index *references,
                                                        uint32_t number)
{
    return number ? &references->far.items[number - 1] : NULL;
}

#define scan_each(reference, references, bucket)                                                   \
    for (const struct far_reference *reference =                                                   \
             scan_numbered(references, (references)->buckets[bucket]);                             \
         reference; reference = scan_numbered(references, reference->previous))

struct reference_index *scan_references(struct code *code);

// Whether a function starts with `nop; call`. Its second byte is then the return address that a
// runtime gives to new stacks, as Go does with runtime.goexit, and no table holds that address.
bool scan_is_made_up_caller(const struct code *code, uint64_t address);

// Whether any four bytes of the code are this address of it.
bool scan_is_immediate(struct code *code, uint64_t address);

// Pins what only the function of a chunk refers to. Offset tables need a full decode, and can't
// lead to a function's first bytes.
void scan_labels(struct code *code, struct chunk *chunk);
void scan_offset_tables(struct code *code, struct chunk *chunk);
