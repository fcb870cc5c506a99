// Finds the calling thread's thread buffer in the pool.
#pragma once

#include "agent/thread_identity.h"

struct thread_buffer *thread_find_buffer_slowly(struct agent *agent);

static inline int32_t thread_buffer_vtid(const struct thread_buffer *thread_buffer)
{
    return (int32_t)thread_buffer->key;
}

// The caller's thread buffer, by then enabled or disabled; NULL if the pool has none left. A thread
// that already has one finds it without a system call.
static inline struct thread_buffer *thread_find_buffer(struct agent *agent)
{
    int64_t tid_offset = load_relaxed(&agent->tid_offset);
    if (tid_offset) {
        uint32_t vtid = (uint32_t)cpu_thread_word(tid_offset);
        struct thread_buffer *thread_buffer =
            &runtime_pool(agent)->thread_buffers[vtid % POOL_THREAD_BUFFERS];
        if (thread_buffer->key == agent->key_base + vtid && thread_buffer->state &&
            !thread_buffer->sharing)
            return thread_buffer;
    }
    return thread_find_buffer_slowly(agent);
}
