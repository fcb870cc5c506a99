// graft record --lttng
#pragma once

#include "cli/tracing.h"

struct lttng_choice {
    bool is_wanted;
    const char *session, *channel; // or NULL
};

// Fills a `struct lttng_choice`.
extern const struct option_group lttng_options;

// Feeds the chosen session or else the current one; with neither, or with `output`, one that it
// creates and finishes. `tracing` has been prepared.
MUST_USE struct error *lttng_record(struct tracing *tracing, const struct lttng_choice *choice,
                                    const char *output, bool force, int *status);
