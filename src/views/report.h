// The view behind `graft report` and `graft stat`.
//
// JSON always has the functions, and whatever else is asked for beside them. In text and CSV, a
// tree, groups or the slowest calls take the place of the functions.
#pragma once

#include "views/report_options.h"

// Takes the output, and leaves it zeroed.
NEVER_NULL struct observer *report_new(struct output *output, const struct report_options *options);
