// Tells the agent which ranges of the heap it may cache pages of (agent/heap.h). They are private,
// anonymous and readable, so only a system call of the process can make a read there fault.
#pragma once

#include "inject/agent_request.h"
#include "inject/injector.h"

// Where that is not safe, it turns the cache off for good. The kernel then copies, as before.
void heap_grants_answer(struct injector *injector, const struct agent_request *request);

// For when hooks are about to be put in or taken out.
MUST_USE struct error *heap_grants_revoke(const struct target *target,
                                          const struct stop_all *stopped);

// For good. A read that has begun goes on until its thread is stopped, or a hook runs.
MUST_USE struct error *heap_grants_end(const struct target *target);
