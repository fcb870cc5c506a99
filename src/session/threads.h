// Who a traced thread is in graft's PID namespace, and whether it records. The state is stored in
// the thread's thread buffer, where the probe tests it before anything else.
#pragma once

#include "session/agent_requests.h"

// Refuses a chosen tid that is no thread of the chosen processes.
MUST_USE struct error *threads_check(const struct session *session);

// Sets both to 0 if the thread can't be found.
void threads_resolve(struct session *session, const struct pool_reader *pool,
                     uint64_t pid_namespace, pid_t vpid, pid_t vtid, pid_t *pid, pid_t *tid);

bool threads_is_chosen(struct session *session, struct thread_ids thread, const char *name);
void threads_give_state(struct session *session, const struct agent_request *request);
void threads_note_new_name(struct session *session, const struct agent_request *request);

// Gives every thread its state anew, after the choice has changed.
void threads_review(struct session *session);
// Does that now and then if names matter, since a thread can also be named through /proc.
void threads_review_names(struct session *session);
