// Generates a batch's code and tables, and copies them into the process.
#pragma once

#include "inject/code_arenas.h"

// Fills in the rest of `batch`, which has its key and its bias.
MUST_USE struct error *patches_build(struct target *target, const struct object *object,
                                     const struct stub_target *stub_target, struct mapper *mapper,
                                     struct patch_batch *batch);
