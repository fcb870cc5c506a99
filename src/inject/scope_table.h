// Maps the memory in which the agent keeps the scopes of --under and --prune (abi/scope.h). That is
// done before their probes go in, since the program may forbid itself to map any later.
#pragma once

#include "inject/code_arenas.h"
#include "inject/modules.h"

// Does nothing if the plan has no scopes, or the process has its table.
MUST_USE struct error *scope_table_provide(struct target *target, const struct modules *modules,
                                           struct mapper *mapper);
