// How the agent reaches the traced process. A shim has its own version, shim/runtime/access.c.
#include "agent/runtime.h"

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
