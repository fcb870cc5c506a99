// Stands in for agent/access.c.
#include "agent/shim/process.h"

#include <linux/fcntl.h>

uint64_t guest_thread_pointer(const struct agent *agent)
{
    (void)agent;
    return cpu_own_thread_pointer();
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
        long size = system_call(pread64, fd, (char *)local->iov_base + total, page->iov_len,
                                page->iov_base);
        total += size > 0 ? size : 0;
        if (size != (long)page->iov_len)
            break;
    }
    return total;
}

long guest_read_pages(int32_t vtid, const struct iovec *local, const struct iovec *pages,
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
