// The objects that a plan has met, which it looks at again to explain what it has missed.
#pragma once

#include "base/vec.h"
#include "image/image.h"

struct searched_image {
    struct image *image;
    struct values *values;
    bool is_main;
};

struct searched_images {
    VEC_OF(struct searched_image);
};
