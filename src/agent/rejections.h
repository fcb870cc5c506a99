// Counts the hits that leave nothing behind, so that a run which keeps none can say how many there
// were. Generated code counts in the same places: see struct rejections.
#pragma once

#include "agent/emitted.h"
#include "agent/runtime.h"

static inline struct rejections *rejections_of(const struct agent *agent,
                                               const struct thread_buffer *thread_buffer)
{
    return &runtime_pool(agent)->rejections[thread_buffer->key % POOL_REJECTION_STRIPES];
}

// Returns `result`, which is a filter's verdict.
static inline enum emitted rejections_count(const struct agent *agent,
                                            const struct thread_buffer *thread_buffer,
                                            enum emitted result)
{
    if (result == REJECTED)
        cpu_add_local(&rejections_of(agent, thread_buffer)->filtered, 1);
    return result;
}

static inline void rejections_count_quick(const struct agent *agent,
                                          const struct thread_buffer *thread_buffer,
                                          uint64_t duration_ns)
{
    struct rejections *rejections = rejections_of(agent, thread_buffer);
    cpu_add_local(&rejections->too_quick, 1);
    if (duration_ns > load_relaxed(&rejections->longest_quick_ns))
        store_relaxed(&rejections->longest_quick_ns, duration_ns);
}
