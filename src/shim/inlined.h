// Lists the copies of functions that the compiler has inlined, from an image's DWARF.
#pragma once

#include "base/vec.h"
#include "image/image.h"

// Each is a run of code under the symbol of the function that it came from. The names belong to
// the image.
struct inlined_copies {
    VEC_OF(struct symbol);
};

void inlined_list(struct image *image, struct inlined_copies *copies);
