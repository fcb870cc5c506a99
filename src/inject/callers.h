// Tells the agent where the objects are that --called-from and --libcalls name (abi/callers.h).
#pragma once

#include "inject/code_arenas.h"
#include "inject/modules.h"

MUST_USE struct error *callers_update(struct target *target, const struct modules *modules,
                                      struct mapper *mapper);
