// The direct calls and jumps that enter functions, from a scan of bytes.
#pragma once

#include "base/vec.h"
#include "image/image.h"

struct call_site {
    uint64_t address;        // of the function that it enters
    uint64_t from;           // where the instruction starts
    uint64_t return_address; // 0 for a jump
};

struct call_sites {
    VEC_OF(struct call_site);
};

// Adds those that lie from `start` to before `end`, also if they go through the PLT or the GOT.
void branches_scan(struct image *image, uint64_t start, uint64_t end, struct call_sites *sites);
// Whether it is an instruction of another function, or a call, and not just bytes that look so.
bool branches_confirm(struct image *image, const struct call_site *site);
// Whether any direct call or jump leads to the function. This takes no scan of its own.
bool branches_may_enter(struct image *image, const struct function *function);
// Whether a compiler split it off another function, in whose frame it runs.
bool branches_is_part(const struct function *function);
