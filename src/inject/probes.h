// The steps that bring the probes of a process in line with the plan of its modules.
#pragma once

#include "inject/modules.h"

// Notes the batches whose objects are gone.
MUST_USE struct error *probes_forget_unloaded(struct target *target, const struct modules *modules);

// Whether any object lacks the plan's probes.
bool probes_are_outdated(const struct target *target, const struct modules *modules);

// Prepares the objects that have no probes in them, and with `replaces` those that have an earlier
// plan's. An object that fails is reported as untraced. The only error is that a thread did not
// stop, which is worth another try.
MUST_USE struct error *probes_prepare(struct injector *injector, struct reporter *reporter,
                                      struct target *target, const struct shared_pool *pool,
                                      struct modules *modules, struct mapper *mapper,
                                      bool replaces);
// Installs those, and clears `is_prepared` where that fails. `stopped` is NULL if none of them can
// be running yet.
void probes_install(struct injector *injector, struct reporter *reporter, struct target *target,
                    struct modules *modules, struct stop_all *stopped);
