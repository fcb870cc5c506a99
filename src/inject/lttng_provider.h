// The tracer's side of abi/provider.h: it has a process load the LTTng provider, and describes its
// events to it. All of this does nothing in a session that does not feed LTTng.
//
// A new program loads it from the agent's hook on libc's first constructor, and takes later offers
// in the loader's hook. A running one is made to start a thread for either.
#pragma once

#include "inject/modules.h"

// Whether graft was built with LTTng-UST.
bool provider_is_built(void);

// Refuses a program that can't load LTTng-UST. With `is_loaded`, its libraries are all there.
MUST_USE struct error *provider_check(const struct injector *injector,
                                      const struct modules *modules, bool is_loaded);

// The same for a file, as far as it tells; anything but a program passes.
MUST_USE struct error *provider_check_file(const char *path);

// For an object that is about to be installed. Unless `is_running`, none of its code has run yet.
MUST_USE struct error *provider_offer(const struct injector *injector, struct target *target,
                                      const struct module *module, struct mapper *mapper,
                                      bool is_running);

// Whether a new program has yet to get through the hook on libc's first constructor.
bool provider_is_starting(const struct target *target);

// Has a running process take what it has been offered, and waits for that.
MUST_USE struct error *provider_settle(const struct injector *injector, struct target *target,
                                       const struct modules *modules);

// What went wrong in the process, if anything did.
MUST_USE struct error *provider_read_failure(const struct target *target);
