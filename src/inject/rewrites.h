// Keeps a program safe, and the trace honest, when the program changes code that has probes in it.
//
// A jump that is partly overwritten or discarded leads anywhere. So the agent tells of a change
// before it happens (agent/code_watch.h), the probes there come out, and they go back into the
// functions that prove unchanged. A change that it did not see, as through /proc/self/mem, is found
// by comparing the code with the writes: now and then, when the program ends and when graft leaves.
//
// Each object of a process gets one entry in the untraced list, which names all the functions.
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <sys/types.h>

// A zeroed one is empty.
struct rewrites {
    VEC_OF(struct rewritten_object *); // not yet in the untraced list
    uint64_t next_review_ns;
};

void rewrites_fini(struct rewrites *rewrites);

struct agent_request;
struct pool_reader;
struct session;
struct target;
struct units;

// Reports the units that were left out of an installation. Returns through the last two how many of
// the user's functions and other probes those hold.
void rewrites_note_uninstalled(struct session *session, const struct target *target,
                               const struct units *units, size_t *function_count,
                               size_t *site_count);

// Acts on a thread's struct code_change.
void rewrites_answer(struct session *session, struct agent_request *request);

// Looks for probes that are gone.
void rewrites_review(struct session *session, struct target *target);
// Does that in the first process of each pool if it is time, since one may die by a signal.
void rewrites_review_if_due(struct session *session);

// For a pool that is leaving the session: lists what was found in its processes.
void rewrites_conclude(struct session *session, const struct pool_reader *pool);
