// Variables at a line, less what the machine code shows that memory cannot hold there.
//
// DWARF gives an object in a frame one place for its whole scope, although an optimiser may store
// to it late or never. The same holds for what a parameter points to (args/unfilled.h).
#pragma once

#include "args/values.h"

// As debug_info_find_variable(), and gives the value its gaps.
bool variables_find(struct values *values, struct viewpoint from, const char *name,
                    struct value *value);
