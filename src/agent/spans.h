// The starts and ends of spans (abi/spans.h).
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

// For ROLE_SPAN_START and ROLE_SPAN_END. Returns NULL, so that agent_hit() can jump to it.
struct return_record *spans_hit(struct agent *agent, const struct program *site, struct hit *hit);
