#include "process/seccomp_filters.h"

#include "abi/calls.h"
#include "arch/host.h"

#include <sys/ptrace.h>
#include <unistd.h>

// Only a privileged tracer may read filters.
static bool read_filters(pid_t tid, uint32_t *denied)
{
    scoped_free struct sock_filter *filter = xcalloc(BPF_MAXINSNS, sizeof *filter);
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter)) > 0; index++)
        *denied |= calls_denied_by(filter, (size_t)length, host_audit_arch());
    return index > 0;
}

bool seccomp_filters_differ(const struct proc_status *one, const struct proc_status *other)
{
    return one->seccomp_mode != other->seccomp_mode ||
           one->seccomp_filters != other->seccomp_filters;
}

uint32_t seccomp_filters_find_denied(pid_t tid, bool *is_inherited)
{
    struct proc_status target, own;
    if (error_discard(proc_status(tid, &target)))
        return CALLS_ALL;
    uint32_t denied = 0;
    if (!target.seccomp_mode || read_filters(tid, &denied))
        return denied;
    if (error_discard(proc_status(getpid(), &own)) || seccomp_filters_differ(&target, &own))
        return CALLS_ALL;
    *is_inherited = true;
    return 0;
}

bool seccomp_filters_allow_restart(pid_t tid)
{
    return !(seccomp_filters_find_denied(tid, &(bool){false}) & CALL_SLEEP);
}
