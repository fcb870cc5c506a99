// The views behind `graft export`. Each takes the output, and leaves it zeroed.
#pragma once

#include "reader/observer.h"
#include "views/output.h"

// Timelines, written as the events come.
NEVER_NULL struct observer *export_perfetto_new(struct output *output);
NEVER_NULL struct observer *export_chrome_new(struct output *output);

// Sums over the call tree.
NEVER_NULL struct observer *export_folded_new(struct output *output);
NEVER_NULL struct observer *export_flame_graph_new(struct output *output);
