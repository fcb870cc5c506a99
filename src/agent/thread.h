// Who is running: the process, and the thread's lane in the pool.
#pragma once

#include "agent/runtime.h"

// The calling thread's id in its own PID namespace, and that of its process.
struct identity {
    int32_t vpid, vtid;
};

struct identity thread_identify(struct agent *agent);

uint64_t thread_pid_namespace(const struct agent *agent, struct identity self);

// Whether this is a child process that the session leaves alone.
bool thread_is_unfollowed(const struct agent *agent, struct identity self);

struct lane *thread_find_lane_slowly(struct agent *agent);

static inline int32_t thread_lane_vtid(const struct lane *lane)
{
    return (int32_t)lane->key;
}

// The calling thread's lane, with a verdict, or NULL if none is left. A thread that has one gets it
// without a system call.
static inline struct lane *thread_find_lane(struct agent *agent)
{
    int64_t tid_offset = load_relaxed(&agent->tid_offset);
    if (tid_offset) {
        uint32_t vtid = (uint32_t)cpu_thread_word(tid_offset);
        struct lane *lane = &guest_pool(agent)->lanes[vtid % POOL_LANES];
        if (lane->key == agent->key_base + vtid && lane->verdict && !lane->sharing)
            return lane;
    }
    return thread_find_lane_slowly(agent);
}
