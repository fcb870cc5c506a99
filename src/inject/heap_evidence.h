// Whether the agent is sure to hear of every system call by which a process can take memory away,
// which reading its heap directly depends on (agent/heap.h).
#pragma once

#include "inject/injector.h"
#include "inject/target.h"

// Looks at all of the process's code and descriptors. Each file is searched once a session.
bool heap_evidence_holds(struct injector *injector, const struct target *target);
