// Fills in a shim from a request: its plan, its exports, its formats and the ids of its events.
#pragma once

#include "shim/shim.h"

// `request` and `library` must outlive the shim. Even after an error, `skipped` and `notes` are
// worth showing, and the shim needs shim_fini().
MUST_USE struct error *shim_init(struct shim *shim, struct request *request, struct image *library,
                                 const struct shim_options *options);
void shim_fini(struct shim *shim);
