// Tells the agent which of the program's memory it may read without the kernel (agent/fetch.h).
#pragma once

#include "tracer/loadout.h"

// If `are_permanent`, none of the objects can ever be unloaded.
MUST_USE struct error *direct_ranges_store(const struct target *target,
                                           const struct loadout *loadout, bool are_permanent);
