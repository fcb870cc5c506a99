// What ends a report: the totals, the losses, the overhead, and what was not traced.
#pragma once

#include "views/aggregate.h"
#include "views/report_options.h"

struct report_summary {
    const struct report_options *options;
    const struct aggregate *aggregate;
    const struct registry *registry;
    uint64_t merged_calls; // beyond the limits of the tree
};

// The last keys of the object, and its end.
void report_summary_write_json(const struct report_summary *summary, struct output *output);
void report_summary_write_text(const struct report_summary *summary, struct output *output);
