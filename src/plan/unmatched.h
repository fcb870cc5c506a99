// Says why a pattern has matched nothing, and what may have been meant.
#pragma once

#include "plan/rule.h"
#include "plan/searched.h"

// Finds such patterns. `event` is as for rule_is_for_event().
void unmatched_find(const struct rules *rules, const char *event, struct patterns *unmatched);

// Adds a sentence, which lives in `arena`, for each of them.
void unmatched_explain(const struct patterns *unmatched, const struct searched_images *images,
                       struct arena *arena, struct strings *sentences);
