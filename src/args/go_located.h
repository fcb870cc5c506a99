// Places Go's parameters where unknown ones may stand between them, so that the convention alone
// can't. One that DWARF locates is there. One that it does not locate is on the stack if no
// registers are left for it, and has its place if its neighbours leave it only one.
#pragma once

#include "arch/go_spills.h"

struct go_located {
    struct go_evidence evidence;
    struct value value; // the caller gives it its type
};

struct go_bounds {
    struct go_allocator least; // what is surely taken before the first of them
    const struct go_spills *spills;
    bool has_end;
    uint64_t end; // of the arguments on the stack, rounded up to a word
};

void go_located_place(struct arena *arena, struct go_bounds bounds, struct go_located *parameters,
                      size_t count);
