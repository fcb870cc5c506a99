// The options of `graft record --lttng`.
#pragma once

#include "cli/tracing.h"

struct lttng_choice {
    bool is_wanted;
    const char *session, *channel; // or NULL
};

// Fills a `struct lttng_choice`.
extern const struct option_group lttng_options;

// Refuses the other options of `record` that cannot work with LTTng.
MUST_USE struct error *lttng_options_check(const struct tracing *tracing);
