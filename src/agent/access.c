// How the agent reaches the traced process. A shim has its own version, shim/runtime/access.c.
#include "agent/runtime.h"
#include "agent/withdrawal.h"

uint64_t runtime_thread_pointer(const struct agent *agent)
{
    return cpu_thread_pointer(agent->settings.has_thread_pointer_register,
                              !agent->settings.denied_calls);
}

long runtime_read_pages(int32_t vtid, const struct iovec *local, const struct iovec *pages,
                        size_t count)
{
    return cpu_syscall(SYS_process_vm_readv, vtid, (long)local, 1, (long)pages, (long)count, 0);
}

struct thread_buffer *withdrawal_next_thread_buffer(const struct agent *agent, uint64_t *position)
{
    struct pool *pool = runtime_pool(agent);
    while (*position < POOL_THREAD_BUFFERS) {
        uint64_t used = load_relaxed(&pool->thread_buffers_used[*position / 64]) >> *position % 64;
        if (!used) {
            *position += 64 - *position % 64;
            continue;
        }
        *position += (uint64_t)__builtin_ctzll(used);
        struct thread_buffer *thread_buffer = &pool->thread_buffers[(*position)++];
        if (load_relaxed(&thread_buffer->key) >> 32 == agent->key_base >> 32)
            return thread_buffer;
    }
    return NULL;
}
