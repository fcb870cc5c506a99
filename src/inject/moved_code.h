// Finds objects whose code is no longer mapped from their file. Programs copy it to anonymous or
// hugetlb memory, or to a memory file, and map that in its place, to get huge pages.
#pragma once

#include "inject/injector.h"
#include "inject/target.h"

struct placed {
    struct image *image;
    uint64_t bias;
};

struct placements {
    VEC_OF(struct placed);
};

// Adds those to the objects that `placements` has already.
void moved_code_find(struct injector *injector, const struct target *target,
                     struct placements *placements);

// Whether the mapping holds some of an object's code.
bool moved_code_is_placed(const struct placements *placements, const struct mapping *mapping);
