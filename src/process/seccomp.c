#include "process/seccomp.h"

#include "abi/calls.h"
#include "arch/host.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// Only a privileged tracer may read them.
static bool read_filters(pid_t tid, uint32_t *denied)
{
    scoped_free struct sock_filter *filter = xcalloc(BPF_MAXINSNS, sizeof *filter);
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter)) > 0; index++)
        *denied |= calls_denied_by(filter, (size_t)length, host_audit_arch());
    return index > 0;
}

static bool read_own_memory(void)
{
    char from = 0, to;
    return process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1,
                            0) == 1;
}

static bool stat_root(void)
{
    struct statx status;
    return syscall(SYS_statx, AT_FDCWD, "/", 0, STATX_INO, &status) == 0;
}

// In a child, as the filter may kill.
static bool is_allowed(bool (*attempt)(void))
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(!attempt());
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool has_other_filters(const struct proc_status *one, const struct proc_status *other)
{
    return one->seccomp_mode != other->seccomp_mode ||
           one->seccomp_filters != other->seccomp_filters;
}

// Sets `is_untried` if the filters are those that graft runs under, and can't be read.
static uint32_t find_denied(pid_t tid, bool *is_untried)
{
    struct proc_status target, own;
    if (error_discard(proc_status(tid, &target)))
        return CALLS_ALL;
    uint32_t denied = 0;
    if (!target.seccomp_mode || read_filters(tid, &denied))
        return denied;
    if (error_discard(proc_status(getpid(), &own)) || has_other_filters(&target, &own))
        return CALLS_ALL;
    *is_untried = true;
    return 0;
}

uint32_t seccomp_denied_calls(const struct tracee *tracee)
{
    bool is_untried = false;
    uint32_t denied = find_denied(tracee->tid, &is_untried);
    if (!is_untried)
        return denied;
    // A container's filter allows the other calls, or graft would not have come this far.
    return (is_allowed(read_own_memory) ? 0U : CALL_READ_MEMORY) |
           (is_allowed(stat_root) ? 0U : CALL_STAT);
}

bool seccomp_allows_restart(const struct tracee *tracee)
{
    return !(find_denied(tracee->tid, &(bool){false}) & CALL_SLEEP);
}

static bool is_odd(const struct proc_status *status, const void *usual)
{
    return status->seccomp_mode && has_other_filters(status, usual);
}

pid_t seccomp_find_odd_thread(pid_t pid, const struct proc_status *usual)
{
    return proc_find_live_thread(pid, is_odd, usual);
}
