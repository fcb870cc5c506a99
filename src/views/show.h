// The views behind `graft show` and `graft trace`. Each takes the output, and leaves it zeroed.
#pragma once

#include "reader/observer.h"
#include "views/output.h"

// Calls nested as they happened. `has_times` starts each line with the time since the first event.
NEVER_NULL struct observer *show_text_new(struct output *output, bool has_times);

// A line of JSON for each event.
NEVER_NULL struct observer *show_json_new(struct output *output);
