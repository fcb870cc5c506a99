#include "agent/thread.h"

#include "agent/request.h"

enum { THREAD_BUFFERS_TRIED = 64 };

static struct thread_buffer *thread_buffer_at(const struct agent *agent, int32_t vtid,
                                              uint32_t step)
{
    return &runtime_pool(agent)->thread_buffers[((uint32_t)vtid + step) % POOL_THREAD_BUFFERS];
}

static struct thread_buffer *find(const struct agent *agent, int32_t vtid)
{
    for (uint32_t step = 0; step < THREAD_BUFFERS_TRIED; step++)
        if (load_relaxed(&thread_buffer_at(agent, vtid, step)->key) ==
            agent->key_base + (uint32_t)vtid)
            return thread_buffer_at(agent, vtid, step);
    return NULL;
}

static struct thread_buffer *claim(const struct agent *agent, int32_t vtid)
{
    uint64_t key = agent->key_base + (uint32_t)vtid;
    for (uint32_t step = 0; step < THREAD_BUFFERS_TRIED; step++) {
        struct thread_buffer *thread_buffer = thread_buffer_at(agent, vtid, step);
        // A signal handler may have just claimed it for this thread.
        if (swap_atomic(&thread_buffer->key, 0, key) || load_relaxed(&thread_buffer->key) == key)
            return thread_buffer;
    }
    return NULL;
}

// Every step can be repeated, by a handler that interrupts it or after one that abandons it.
static void set_up(struct agent *agent, struct thread_buffer *thread_buffer,
                   struct thread_identity self)
{
    struct pool *pool = runtime_pool(agent);
    size_t index = (size_t)(thread_buffer - pool->thread_buffers);
    swap_atomic(&thread_buffer->cursor, 0, CURSOR_NONE);
    thread_buffer->vpid = self.vpid;
    thread_buffer->pid_namespace = thread_pid_namespace(agent, self);
    // Pairs with the tracer's acquire in find_new_threads().
    __atomic_fetch_or(&pool->thread_buffers_used[index / 64], 1ULL << index % 64, __ATOMIC_RELEASE);
    // After that, so that the map held at some time since the tracer last missed this thread.
    if (load_acquire(&agent->loads.vpid) != self.vpid)
        thread_buffer->inherited_load_map = load_relaxed(&agent->loads.map);

    bool is_foreign = thread_buffer->pid_namespace != agent->settings.pid_namespace;
    if (thread_is_unfollowed(agent, self))
        swap_atomic(&thread_buffer->state, THREAD_UNDECIDED, THREAD_DISABLED);
    else if (agent->settings.has_thread_filter || is_foreign)
        request_send(agent, self, REQUEST_THREAD_STATE, index, 0);
    swap_atomic(&thread_buffer->state, THREAD_UNDECIDED, THREAD_ENABLED);
}

struct thread_buffer *thread_find_buffer_slowly(struct agent *agent)
{
    // The thread may have its buffer already, in a later slot because the first was taken.
    int64_t offset = agent->key_base ? agent->known_tid_offset : 0;
    struct thread_buffer *thread_buffer = offset ? find(agent, cpu_thread_word(offset)) : NULL;
    if (thread_buffer && thread_buffer->state && !thread_buffer->sharing)
        return thread_buffer;

    struct thread_identity self = thread_identify(agent);
    thread_buffer = find(agent, self.vtid);
    if (!thread_buffer)
        thread_buffer = claim(agent, self.vtid);
    if (!thread_buffer)
        return NULL;
    // The parent of a vfork runs again only when its child has left.
    if (thread_buffer->sharing == THREAD_SHARED_UNTIL_EXEC && runtime_may(agent, CALL_GET_IDS))
        thread_buffer->sharing = THREAD_ALONE;
    if (!thread_buffer->state)
        set_up(agent, thread_buffer, self);
    return thread_buffer;
}
