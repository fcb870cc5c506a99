// Finds a traced thread in graft's PID namespace, and tells it whether it records. That state is in
// its thread buffer, where a probe tests it before anything else.
#pragma once

#include "inject/agent_request.h"
#include "session/state.h"

// Sets both to 0 if the thread can't be found.
void threads_resolve(struct session *session, const struct shared_pool *pool,
                     uint64_t pid_namespace, pid_t vpid, pid_t vtid, pid_t *pid, pid_t *tid);

void threads_give_state(struct session *session, const struct agent_request *request);
void threads_note_new_name(struct session *session, const struct agent_request *request);

// Gives every thread its state anew, after the thread filter has changed.
void threads_review(struct session *session);
// Does that now and then if names matter, since a thread can also be named through /proc.
void threads_review_names(struct session *session);
