// Draws a call tree as a flame graph: one SVG file that needs nothing else. It is a complete
// picture where scripts do not run; where they do, flame_graph.js adds zoom and search.
#pragma once

#include "views/output.h"
#include "views/tree.h"

// `tree` is linked. `lost` events are mentioned beside the title.
void flame_graph_write(const struct tree *tree, const char *title, uint64_t lost,
                       struct output *output);
