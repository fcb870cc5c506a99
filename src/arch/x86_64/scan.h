// One pass over all the bytes of an image, for whatever looks like a reference to its code. It
// decodes nothing, so it finds all that are there and some that are not.
#pragma once

#include "arch/x86_64/code.h"

enum { SCAN_BUCKET_SIZE = 64 };

// Four bytes of the code that may be the distance of a branch or of a LEA.
struct far_reference {
    uint32_t field;    // as an offset from the start of the code
    uint32_t previous; // the number of the one before it in its bucket, or 0
    uint32_t target : 31, is_lea : 1;
};

struct references {
    vec(struct far_reference) far; // numbered from 1
    uint32_t *buckets;             // by target: the number of the last one
    struct marks starts;           // of functions
    struct marks called;           // starts that a call leads to; see references_lists_calls()
    struct marks pinned;           // by symbols and by data
    struct marks cases;            // starts that a table of distances leads to
    struct marks table_loops;      // starts that the function's own jump table leads to
};

static inline const struct far_reference *scan_numbered(const struct references *references,
                                                        uint32_t number)
{
    return number ? &references->far.items[number - 1] : NULL;
}

#define scan_each(reference, references, bucket)                                                   \
    for (const struct far_reference *reference =                                                   \
             scan_numbered(references, (references)->buckets[bucket]);                             \
         reference; reference = scan_numbered(references, reference->previous))

struct references *scan_references(struct code *code);

// Pins what only the function of a chunk refers to. Offset tables need a full decode, and can't
// lead to a function's first bytes.
void scan_labels(struct code *code, struct chunk *chunk);
void scan_offset_tables(struct code *code, struct chunk *chunk);
