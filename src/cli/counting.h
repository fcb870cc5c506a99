// What stat and top share: a session whose probes count in the process, and write no events.
#pragma once

#include "cli/rows.h"
#include "cli/tracing_run.h"

struct counting {
    struct tracing tracing;
    struct row_options rows;
    uint64_t interval_ns; // 0 for none
    bool only_counts;
    uint64_t other_calls; // the view adds those whose keys had no room
    struct tally_request request;
};

// For the option --interval.
MUST_USE struct error *counting_set_interval(struct counting *counting, const char *value);

// As tracing_prepare().
MUST_USE struct error *counting_prepare(struct counting *counting, const struct operands *operands,
                                        int *status);
// As tracing_run(). It takes `view`, and fills in the rest of `run`.
MUST_USE struct error *counting_run(struct counting *counting, struct observer *view,
                                    struct tracing_run run, int *status);
void counting_fini(struct counting *counting);
