#include "process/seccomp.h"

#include "abi/calls.h"
#include "process/seccomp_filters.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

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

static bool make_barrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ, 0, 0) == 0 &&
           syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, 0, 0) == 0;
}

// Makes the attempt in a child process, since the filter may kill whoever makes the call.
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

uint32_t seccomp_denied_calls(const struct tracee *tracee)
{
    bool is_inherited = false;
    uint32_t denied = seccomp_filters_find_denied(tracee->tid, &is_inherited);
    if (!is_inherited)
        return denied;
    // A container's filter allows the other calls, or graft would not have come this far.
    return (is_allowed(read_own_memory) ? 0U : CALL_READ_MEMORY) |
           (is_allowed(stat_root) ? 0U : CALL_STAT);
}

bool seccomp_own_allows_barriers(void)
{
    return !prctl(PR_GET_SECCOMP) || is_allowed(make_barrier);
}

static bool has_other_filters(const struct proc_status *status, const void *usual)
{
    return status->seccomp_mode && seccomp_filters_differ(status, usual);
}

pid_t seccomp_find_odd_thread(pid_t pid, const struct proc_status *usual)
{
    return proc_find_live_thread(pid, has_other_filters, usual);
}
