// Tells the agent whether it may use the thunk in a process, and for which code (arch/evidence.h).
#pragma once

#include "inject/modules.h"

// Call it whenever objects have come or gone, before they run.
MUST_USE struct error *thunk_evidence_update(const struct target *target,
                                             const struct modules *modules);
