// What a pattern has matched by its end alone, as `Test::Run` does `testing::Test::Run`. The user
// is told, since it is a guess at what was meant.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

enum { MOST_FULL_NAMES = 3 };

// A zeroed one is empty.
struct full_names {
    const char *items[MOST_FULL_NAMES];
    unsigned count; // one more than there are items, if some were left out
};

// Keeps a copy in `arena`, unless it has that name.
void full_names_add(struct full_names *names, struct arena *arena, const char *name);
// A sentence, for a pattern that has some.
const char *full_names_describe(const struct full_names *names, struct arena *arena,
                                const char *pattern);
