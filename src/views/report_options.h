// What `graft report` or `graft stat` is asked to show, and in which form.
#pragma once

#include "event/grouping.h"
#include "views/profile.h"
#include "views/table.h"

// These are `graft top`'s too.
struct row_options {
    struct grouping grouping;
    const struct profile_order *order;
    bool has_histograms;
    uint64_t limit; // of the rows of a table; 0 for all
};

struct report_options {
    const struct row_options *rows; // borrowed
    enum table_format format;
    bool is_per_thread, has_tree;
    uint64_t slowest; // how many of the slowest calls to list

    bool is_live;          // probes count in the process
    bool only_counts;      // and time nothing
    bool has_intervals;    // each interval gets a report of its own
    bool is_on_stderr;     // where graft's own summary follows, with the totals
    uint64_t *other_calls; // if set, gains the calls that share the row of the other values
};

// The row's histogram: of the values of the field if one is given, and else of its durations.
static inline void row_options_find_bars(const struct row_options *options,
                                         const struct profile_row *row, struct histogram_bars *bars)
{
    if (options->grouping.measures[MEASURE_HISTOGRAM].text)
        histogram_bars_of_values(row->measures.value_counts, bars);
    else
        histogram_bars_of_durations(&row->durations, bars);
}
