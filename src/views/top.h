// The view behind `graft top`: a table of functions that is redrawn as the session goes on.
#pragma once

#include "views/output.h"
#include "views/report_options.h"

struct top_options {
    const struct row_options *rows; // borrowed
    bool is_per_interval;           // it shows the last interval alone
    uint64_t *other_calls;          // as in struct report_options

    // With a terminal the table fills its screen and takes keys, and only the last one goes to the
    // output. Without, this is -1 and each table does.
    int terminal_fd;
    void (*quit)(void); // asks the session to end
};

// Takes the output, and leaves it zeroed.
NEVER_NULL struct observer *top_new(struct output *output, const struct top_options *options);
