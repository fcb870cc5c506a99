// Tells the agent where the objects are that --called-from and --libcalls name, and by which name
// each call through a slot asks for a folded function (abi/callers.h).
#pragma once

#include "inject/code_arenas.h"
#include "inject/modules.h"

MUST_USE struct error *callers_update(struct target *target, const struct modules *modules,
                                      struct mapper *mapper);
MUST_USE struct error *callers_update_names(struct target *target, const struct modules *modules,
                                            struct mapper *mapper);
