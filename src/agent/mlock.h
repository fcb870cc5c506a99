// mlockall(MCL_CURRENT) would take in graft's memory too: it would fail on a limit that the program
// alone fits in, or make the whole pool resident. So the agent locks the program's mappings itself.
#pragma once

#include "agent/runtime.h"

// Says whether it has done all that mlockall(flags) would. If not, it has changed nothing.
bool mlock_program(const struct agent *agent, int flags);
