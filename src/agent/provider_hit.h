// The entry point of probes that feed LTTng, in place of agent_hit(). It passes the common event
// straight to the provider: a few registers, from a thread that has had events before and is on its
// own stack. At any obstacle it goes on to agent_hit(), having changed nothing.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

struct return_record *provider_hit(struct agent *agent, const struct program *program,
                                   struct hit *hit);
