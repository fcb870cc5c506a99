// The view behind `graft report`.
//
// JSON always has the functions, and whatever else is asked for beside them. In text and CSV, a
// tree, groups or the slowest calls take the place of the functions.
#pragma once

#include "views/profile.h"
#include "views/table.h"

struct report_options {
    enum table_format format;
    const struct profile_order *order;
    bool is_per_thread, has_tree, has_histograms;
    const char *by;   // a field to group calls by, or NULL
    uint64_t slowest; // how many of the slowest calls to list
    uint64_t limit;   // of the rows of a table; 0 for all
};

// Takes the output, and leaves it zeroed.
NEVER_NULL struct observer *report_new(struct output *output, const struct report_options *options);
