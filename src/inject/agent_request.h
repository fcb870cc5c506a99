// A request that a traced thread has left in one of its pool's mailboxes. The thread waits until
// the request is finished, or until graft has shown no life for a while.
#pragma once

#include "consumer/pool.h"
#include "inject/patches.h"

struct agent_request {
    // Has the waiting thread map code. That needs no ptrace, which gdb may hold.
    struct mapper mapper;
    struct shared_pool *pool;
    struct mailbox *box;
    struct mailbox copy; // which the program can't change
    pid_t pid, tid;      // in graft's PID namespace; the caller fills them in
};

// Returns false if no thread is asking in that mailbox.
bool agent_request_take(struct shared_pool *pool, struct mailbox *box,
                        struct agent_request *request);
// Lets the thread go on. A second call does nothing.
void agent_request_finish(struct agent_request *request);
// Whether the thread has not given up, as it does if graft was stopped.
bool agent_request_is_awaited(const struct agent_request *request);
