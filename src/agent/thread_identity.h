// Identifies the calling thread and its process.
#pragma once

#include "agent/runtime.h"

// The calling thread's id in its own PID namespace, and that of its process.
struct thread_identity {
    int32_t vpid, vtid;
};

struct thread_identity thread_identify(struct agent *agent);

uint64_t thread_pid_namespace(const struct agent *agent, struct thread_identity self);

// Whether this is a child process that the session leaves alone.
bool thread_is_unfollowed(const struct agent *agent, struct thread_identity self);
