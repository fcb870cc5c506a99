// Which symbols a shim defines: every exported name and version of each planned function.
#pragma once

#include "shim/shim.h"

// Fills the shim's functions and exports, and adds to `skipped` what can't be interposed.
void exports_find(struct shim *shim, const struct object_plan *object);

// Lets compiled formatters use the library without linking to it, which would load it into every
// program.
void exports_add_for_formatters(struct shim *shim, struct image *formatters);
