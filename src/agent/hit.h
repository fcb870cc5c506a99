// The agent's entry point. Generated code records the common case itself, and calls this for the
// rest: a thread's first event, a full sub-buffer, a value behind a pointer, one of the agent's own
// hooks.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

// At an entry, gives the return record of the call that it has opened; else NULL.
struct return_record *agent_hit(struct agent *agent, const struct program *program,
                                struct hit *hit);
