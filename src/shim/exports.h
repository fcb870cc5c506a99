// Which symbols a shim defines: every exported name and version of each planned function.
#pragma once

#include "shim/shim.h"

// Fills the shim's functions and exports, and adds to `skipped` what can't be interposed.
void exports_find(struct shim *shim, const struct object_plan *object);

// The export for a symbol of the library, or NULL. It is valid until the next is added.
struct export *exports_get(struct shim *shim, const struct symbol *symbol);
// Adds one that only forwards, if need be. NULL if the symbol can't be interposed.
struct export *exports_get_or_add(struct shim *shim, const struct symbol *symbol);
// Watches pthread_once() and, with `has_cxx`, the C++ runtime.
void exports_add_guards(struct shim *shim, bool has_cxx);

// Whether the library calls its function at `address` directly.
bool exports_is_bound_inside(struct image *library, uint64_t address);

// Lets compiled formatters use the library without linking to it, which would load it into every
// program.
void exports_add_for_formatters(struct shim *shim, struct image *formatters);
