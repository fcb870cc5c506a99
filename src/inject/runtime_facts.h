// Tells the agent where the loader and the C library of its process keep their state.
#pragma once

#include "inject/modules.h"

// The address of the loader's struct r_debug, or 0.
uint64_t runtime_facts_find_loader_record(const struct modules *modules);

// Call it before the loader's hook is installed.
MUST_USE struct error *runtime_facts_store_loader(struct target *target,
                                                  const struct modules *modules);

// What the objects show once they are relocated. If `are_permanent`, none can ever be unloaded.
MUST_USE struct error *runtime_facts_store(const struct injector *injector, struct target *target,
                                           const struct modules *modules, bool are_permanent);
