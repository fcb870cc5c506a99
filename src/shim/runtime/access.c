// Stands in for agent/access.c, and for what else the agent's code needs that a shim leaves out.
#include "agent/heap.h"
#include "agent/thread_identity.h"
#include "agent/thunk.h"
#include "shim/runtime/process.h"

#include <linux/fcntl.h>

uint64_t runtime_thread_pointer(const struct agent *agent)
{
    (void)agent;
    return cpu_own_thread_pointer();
}

struct thread_identity thread_identify(struct agent *agent)
{
    int32_t tid = runtime_may(agent, CALL_USE_FILES)
                      ? (int32_t)system_call(gettid, 0)
                      : cpu_thread_word(cpu_tid_offset(cpu_own_thread_pointer(), false));
    return (struct thread_identity){process.own.pid, tid};
}

// A shim's thunks are its own code, and not in the vDSO.
void thunk_withdraw(struct agent *agent)
{
    (void)agent;
}

// A shim has no tracer to grant it the heap, so no page ever has a tag.
void heap_learn(struct agent *agent, const struct thread_buffer *thread_buffer,
                struct heap_ticket ticket, struct range copied)
{
    (void)agent, (void)thread_buffer, (void)ticket, (void)copied;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
long heap_copy(const struct agent *agent, uint8_t *to, uint64_t from, uint32_t size, bool is_text)
{
    (void)agent, (void)to, (void)from, (void)size, (void)is_text;
    return HEAP_MISS;
}

// /proc reads even a guard page, which would then pass for a part of a stack. This call reads its
// mask as the thread would, and only then refuses the operation.
static bool is_protected(uint64_t address)
{
    enum { NO_OPERATION = -1 };
    return system_call(rt_sigprocmask, NO_OPERATION, address - address % sizeof(uint64_t), 0,
                       sizeof(uint64_t)) == -EFAULT;
}

// Slower, but it takes only calls that the loader has made already.
static long read_through_proc(const struct iovec *local, const struct iovec *pages, size_t count)
{
    scoped_file fd =
        process_may(CALL_USE_FILES) ? system_open("/proc/thread-self/mem", O_RDONLY) : -1;
    if (fd < 0)
        return fd == -EMFILE || fd == -ENFILE ? -EAGAIN : -EPERM;
    long total = 0;
    for (const struct iovec *page = pages; page < pages + count; page++) {
        if (is_protected((uint64_t)page->iov_base))
            break;
        long size = system_call(pread64, fd, (char *)local->iov_base + total, page->iov_len,
                                page->iov_base);
        total += size > 0 ? size : 0;
        if (size != (long)page->iov_len)
            break;
    }
    return total;
}

long runtime_read_pages(int32_t vtid, const struct iovec *local, const struct iovec *pages,
                        size_t count)
{
    if (!load_relaxed(&process.avoids_memory_call)) {
        long result = system_call(process_vm_readv, vtid, local, 1, pages, count);
        if (result != -EPERM && result != -ENOSYS)
            return result;
        store_relaxed(&process.avoids_memory_call, true);
    }
    return read_through_proc(local, pages, count);
}
