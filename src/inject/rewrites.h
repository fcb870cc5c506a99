// Keeps a program safe, and the trace honest, when the program changes code that has probes in it.
//
// A jump that is partly overwritten or discarded leads anywhere. So the agent tells of a change
// before it happens (agent/code_watch.h), the probes there come out, and they go back into the
// functions that prove unchanged. A change that it did not see, as through /proc/self/mem, is found
// by comparing the code with the writes: now and then, when the program ends and when graft leaves.
#pragma once

#include "inject/agent_request.h"
#include "inject/injector.h"

// Acts on a thread's struct code_change.
void rewrites_answer(struct injector *injector, struct reporter *reporter,
                     struct agent_request *request);

// Looks for probes that are gone.
void rewrites_review(struct injector *injector, struct reporter *reporter, struct target *target);
// Does that in the first process of each pool if it is time, since one may die by a signal.
void rewrites_review_if_due(struct injector *injector, struct reporter *reporter);
