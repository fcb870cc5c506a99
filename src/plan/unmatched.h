// Says why a pattern has matched nothing, and what may have been meant.
#pragma once

#include "plan/rule.h"

struct searched_image {
    struct image *image;
    struct values *values;
    bool is_main;
};

struct searched_images {
    VEC_OF(struct searched_image);
};

// Adds a sentence, which lives in `arena`, for each such pattern.
void unmatched_list(const struct rules *rules, const struct searched_images *images,
                    struct arena *arena, struct strings *sentences);
