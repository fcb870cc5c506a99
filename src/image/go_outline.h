// The outline of a Go function's arguments, by which the runtime prints them in a traceback. It has
// the offsets and sizes of the first ten numbers and pointers, but no types. Unlike DWARF, it has
// the parameters that have no name.
#pragma once

#include "image/image.h"

enum { GO_OUTLINE_PARTS = 10 };

struct go_outlined {
    bool is_aggregate;
    bool is_whole; // `sizes` has all of its parts
    unsigned count;
    uint8_t sizes[GO_OUTLINE_PARTS];
    // These two are of the parts in `sizes`. For a parameter in registers they are where the
    // function may spill it.
    unsigned start, end;
};

struct go_outline {
    struct go_outlined parameters[GO_OUTLINE_PARTS];
    unsigned count;
    bool is_whole; // there are no more parameters
};

// A damaged one has no parameters, and is not whole.
struct go_outline go_outline_read(const struct image *image, uint64_t address);
