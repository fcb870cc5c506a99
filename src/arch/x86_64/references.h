// Everything that can send control to an address of the code.
//
// A direct branch can be pointed elsewhere. All else pins its target, which must then stay the
// start of an instruction: symbols, jump tables, landing pads and pointers. Return addresses are
// left to the caller. Candidates come from a scan of bytes, and only those that matter are decoded;
// a doubt always ends in a pin. So does a branch that its function is not known to reach.
#pragma once

#include "arch/x86_64/code.h"

struct branches {
    VEC_OF(struct instruction);
};

// Adds the direct branches to any byte from `start` to before `end`, but for calls to the start of
// a function. Returns false if one of those bytes is pinned.
bool references_find(struct code *code, uint64_t start, uint64_t end, struct branches *branches);

// Adds the jumps by which a function goes back to its own first bytes, up to `last`, from itself
// or from a cold part. Returns false if a jump table does so too, or bytes that may be data.
bool references_find_loops(struct code *code, const struct function *function, uint64_t last,
                           struct branches *loops);

// Whether calls to the start of a function are kept track of. Most are not, as they are many; these
// are the functions that may have no room for a jump.
bool references_lists_calls(const struct chunk *callee);
// Adds each call and jump to the start of such a function. Returns false if it has other ways in.
bool references_find_callers(struct code *code, const struct function *function,
                             struct branches *callers);

// Whether a direct call or jump leads to the start of a function.
bool references_is_branched_to(struct code *code, const struct function *function);
// Whether any bytes look like a branch to `address`. This decodes nothing.
bool references_may_branch_to(struct code *code, uint64_t address);

// Whether a compiler split it off another function, as the code for rare cases.
bool references_is_part(struct code *code, const struct function *function);
