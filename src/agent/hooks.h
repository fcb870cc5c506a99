// The agent's own probes. They run just before the program does something that changes what the
// agent may assume: an exec, a clone, a seccomp filter, a new library, a thread's new name, the
// withdrawal of memory.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

void hooks_run(struct agent *agent, enum probe_role role, struct hit *hit);

// Once the session has ended. Another thread may still be in its last event.
void hooks_run_idle(struct agent *agent, enum probe_role role);
