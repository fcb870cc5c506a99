// Draws a call tree as a flame graph: one SVG file that needs nothing else. It is a complete
// picture where scripts do not run; where they do, flame_graph.js adds zoom and search.
#pragma once

#include "views/output.h"
#include "views/tree.h"

struct missing_events {
    uint64_t lost, overwritten; // no event is in both
};

// `tree` is linked. `missing` events are mentioned beside the title.
void flame_graph_write(const struct tree *tree, const char *title, struct missing_events missing,
                       struct output *output);
