// Runs the session of a record, trace or top, from its options to its exit status.
#pragma once

#include "cli/tracing.h"

struct tracing_run {
    struct sink *sink;
    bool feeds_lttng;
    bool is_live_view;          // events should reach the sink soon
    uint64_t tally_interval_ns; // as in struct session_options
    const char *destination;    // for the summary, or NULL
    // If set, it runs once tracing is over or has failed to start: before the sink is freed, and
    // before graft waits for a command that runs on.
    void (*tear_down)(void *context, bool has_started);
    void *context;
};

// Runs the session to its end, prints the summary, and frees the sink.
MUST_USE struct error *tracing_run(struct tracing *tracing, const struct tracing_run *run,
                                   int *status);
