// The pools of a session, from the entry into a process until the consumer has read them out.
#pragma once

#include "session/state.h"

// Takes the pool.
void pools_add(struct session *session, struct reporter *reporter, struct shared_pool *pool);

// The upkeep of each turn of the session's loop: shows that graft is alive, gives the consumer the
// pools that no process has any more, and frees those that it is done with.
void pools_tend(struct session *session);
void pools_free_drained(struct session *session);

// The pools of ended programs wait for the consumer, and take memory. Once there are too many, a
// new program waits too: under --on-full wait until the output is blocked, and otherwise for a
// moment. After that it runs untraced.
enum backlog { BACKLOG_SMALL, BACKLOG_DELAYS, BACKLOG_REFUSES };
enum backlog pools_check_backlog(struct session *session);

// Restores every process that is still traced, and gives the consumer all pools.
void pools_leave_all(struct session *session);
