// The pools of a session, from the entry into a process until the consumer has read them out.
#pragma once

#include "session/state.h"

// Pools of ended programs that may wait for the consumer. Beyond that, new programs wait for it too
// or, if it is blocked, run untraced.
enum { POOLS_MOST_DRAINING = 256 };

// Takes the pool.
void pools_add(struct session *session, struct reporter *reporter, struct shared_pool *pool);

// The upkeep of each turn of the session's loop: shows that graft is alive, gives the consumer the
// pools that no process has any more, and frees those that it is done with.
void pools_tend(struct session *session);
void pools_free_drained(struct session *session);

// Restores every process that is still traced, and gives the consumer all pools.
void pools_leave_all(struct session *session);
