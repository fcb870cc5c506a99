// Tells the agent where each loaded object keeps its unwind rules, for backtraces.
#pragma once

#include "inject/modules.h"

// Does nothing unless a probe records backtraces. Threads may be reading the list meanwhile.
MUST_USE struct error *unwind_tables_update(struct injector *injector, struct target *target,
                                            const struct modules *modules, struct mapper *mapper);
