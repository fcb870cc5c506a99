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
void unmatched_list(const struct rules *rules, const char *event,
                    const struct searched_images *images, struct arena *arena,
                    struct strings *sentences);

// Only finds them. In both, `event` is as for rule_is_for_event().
void unmatched_find(const struct rules *rules, const char *event, struct patterns *unmatched);
