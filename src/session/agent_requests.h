// Answers the requests that traced threads leave in a pool's mailboxes. A thread waits until its
// request is finished, or until graft has shown no life for a while.
#pragma once

#include "inject/patches.h"
#include "session/session.h"

struct agent_request {
    struct mapper
        mapper; // has the waiting thread map code; that needs no ptrace, which gdb may hold
    struct pool_reader *pool;
    struct mailbox *box;
    struct mailbox copy; // a copy that the program can't change
    pid_t pid, tid;
};

void agent_requests_serve(struct session *session, struct pool_reader *pool);
// A thread can't be stopped inside vfork, where it stays while its child waits for graft. This sees
// such children through their exec, and leaves them waiting for their libraries, so that a shell
// does not go on to the next. It may change the object cache's plan.
void agent_requests_release_vforks(struct session *session, pid_t pid);

// Lets the thread go on. A second call does nothing.
void agent_request_finish(struct agent_request *request);
// Whether the thread has not given up, as it does if graft was stopped.
bool agent_request_is_awaited(const struct agent_request *request);
