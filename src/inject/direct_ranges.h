// Tells the agent which of the program's memory it may read without the kernel (agent/fetch.h).
#pragma once

#include "inject/modules.h"

// If `are_permanent`, the program has yet to run, and none of the objects can ever be unloaded.
// Otherwise it is searched for what it has taken away from itself so far.
MUST_USE struct error *direct_ranges_store(const struct target *target,
                                           const struct modules *modules, bool are_permanent);
