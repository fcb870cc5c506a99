// What `graft report` is asked to show, and in which form.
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
