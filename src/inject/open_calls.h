// The calls that are open in a process's records (abi/records.h), as the tracer sees them. The
// process is paused.
#pragma once

#include "inject/modules.h"

// Closes all of them, so that none leads to the session's code any more.
MUST_USE struct error *open_calls_retire(const struct target *target);

// Before a session's first probe, when the process may run on. A thread that was inside an entry's
// probe as the last session left has opened its call afterwards, and no exit has closed it.
MUST_USE struct error *open_calls_close_leftovers(const struct target *target);

// Closes and reports those whose exits have no probes in `modules`. One that stayed open could pass
// for a later call, should the probes come back. Spans whose probes are gone are marked stale.
MUST_USE struct error *open_calls_abandon(const struct injector *injector,
                                          struct reporter *reporter, const struct target *target,
                                          const struct modules *modules);
