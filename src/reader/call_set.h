// A set of call numbers, at a bit for each where they are dense. A zeroed set is empty.
#pragma once

#include "base/map.h"

#include <stdbool.h>

struct call_set {
    struct map blocks;
};

void call_set_add(struct call_set *set, uint64_t number);
bool call_set_has(const struct call_set *set, uint64_t number);
void call_set_fini(struct call_set *set);

static inline bool call_set_is_empty(const struct call_set *set)
{
    return !set->blocks.count;
}
