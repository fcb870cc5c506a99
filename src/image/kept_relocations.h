// The relocations of the code that a linker keeps if it is given --emit-relocs.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "image/image.h"

struct kept_relocation {
    uint64_t address;   // of the field
    const char *symbol; // a function's name, which the image owns
};

struct kept_relocations {
    VEC_OF(struct kept_relocation);
};

// Adds those that name a function, and whose address is a key of `wanted`.
void kept_relocations_find(struct image *image, const struct map *wanted,
                           struct kept_relocations *found);
