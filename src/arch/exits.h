// Finds the places at which a call leaves a function, by following its code from the entry: through
// cold parts, jump tables and landing pads, and into any code that it shares with a neighbour.
#pragma once

#include "base/vec.h"
#include "image/image.h"

enum exit_kind {
    EXIT_RETURN,
    EXIT_JUMP,     // to `target`, if the instruction's condition holds
    EXIT_FALL,     // the instruction is the last, and runs on into `target`
    EXIT_SLOT,     // to the function whose address the loader keeps at `target`
    EXIT_COMPUTED, // to where its operand says, unless that is inside the function
    EXIT_REGISTER, // the same, to the address in the arch's register `target`
};

struct function_exit {
    uint64_t address, target;
    uint64_t start, end; // of the function or part that has the instruction
    const uint8_t *bytes;
    uint8_t size;
    bool is_return_moved; // the return address may be elsewhere than at the entry
    enum exit_kind kind;
};

struct function_exits {
    VEC_OF(struct function_exit);
};

// Addresses in the code of one image.
struct entry_set;
struct entry_set *entry_set_new(struct image *image);
void entry_set_free(struct entry_set *set);
DEFINE_SCOPED(entry_set)
void entry_set_add(struct entry_set *set, uint64_t address);

static inline bool exit_is_direct(const struct function_exit *exit)
{
    return exit->kind == EXIT_JUMP || exit->kind == EXIT_FALL;
}

// Adds the exits of the function at `address`. Returns why they can't all be known, or NULL.
// `entries` has more addresses at which functions start than the file itself knows of.
const char *exits_find(struct image *image, uint64_t address, const struct entry_set *entries,
                       struct function_exits *exits);
