// Tells the consumer which objects a process has loaded, so that it can name the pointers in its
// events (consumer/address_spaces.h).
#pragma once

#include "inject/injector.h"
#include "inject/modules.h"

// Does nothing unless a probe stores pointers. It must come before such a probe is installed.
MUST_USE struct error *load_maps_update(struct injector *injector, struct target *target,
                                        const struct modules *modules);
