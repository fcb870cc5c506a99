#include "process/denial.h"

#include "process/maps.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

static struct error *blame_host(struct error *error)
{
    error->is_hosts_fault = true;
    return error;
}

// The name of a kernel feature that graft needs and this host lacks, or NULL.
static const char *find_missing_feature(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t size = (size_t)getpagesize();
    void *page = mmap(NULL, size, PROT_NONE, flags, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    bool wipes = madvise(page, size, MADV_WIPEONFORK) == 0;
    void *second = mmap(page, size, PROT_NONE, flags | MAP_FIXED_NOREPLACE, -1, 0);
    munmap(page, size);
    if (second != MAP_FAILED)
        munmap(second, size);
    if (!wipes || second != MAP_FAILED)
        return wipes ? "MAP_FIXED_NOREPLACE" : "MADV_WIPEONFORK";
    scoped_maps maps = {0};
    if (getauxval(AT_SYSINFO_EHDR) && !error_discard(maps_read(getpid(), &maps)) &&
        !maps_named(&maps, "[vdso]"))
        return "a vDSO like that of Linux";
    return NULL;
}

struct error *denial_check_kernel(void)
{
    // A process that cannot be entered is checked again at every poll.
    static bool is_known;
    static const char *feature;
    if (!is_known)
        feature = find_missing_feature();
    is_known = true;
    if (!feature)
        return NULL;
    return error_hint(blame_host(error_new("this kernel lacks %s, which graft needs", feature)),
                      "use Linux 4.17 or later, outside a sandbox that stands in for it, such as "
                      "gVisor");
}

static bool is_refusal(int cause)
{
    return cause == EPERM || cause == EACCES;
}

static struct error *explain_yama(pid_t pid, int scope)
{
    struct error *error = blame_host(error_new(
        "Yama (kernel.yama.ptrace_scope = %d) forbids attaching to process %d", scope, pid));
    if (scope > 2)
        return error_hint(error,
                          "only a restart of the machine lifts that; 'graft shim' needs no ptrace");
    return error_hint(error,
                      "run 'sudo sysctl kernel.yama.ptrace_scope=0', run graft as root with "
                      "CAP_SYS_PTRACE, or %s",
                      scope == 1 ? "let 'graft record' start the program" : "use 'graft shim'");
}

static bool may_open_memory(pid_t tid)
{
    scoped_free char *path = xformat("/proc/%d/mem", tid);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 || !is_refusal(errno);
}

static bool may_look_at(pid_t tid)
{
    scoped_free char *path = xformat("/proc/%d/exe", tid);
    return readlink(path, &(char){0}, 1) > 0;
}

// To look at a process takes the same ids, capabilities and dumpability as to attach to it. Only a
// security module tells the two apart.
static struct error *explain_access(pid_t tid, const struct proc_status *status)
{
    TRY(proc_check_owner(status));
    int scope = proc_yama_scope();
    bool may_look = may_look_at(tid);
    if (scope > 2 || (scope && may_look))
        return explain_yama(status->pid, scope);
    if (may_look)
        return error_hint(
            blame_host(error_new("a security module forbids attaching to process %d", status->pid)),
            "allow graft ptrace in SELinux's or AppArmor's policy, or use 'graft shim'");
    return error_hint(error_new("process %d does not allow access to its memory: it is not "
                                "dumpable, or is more privileged than graft",
                                status->pid),
                      "run graft as root, with CAP_SYS_PTRACE, or let graft start the program");
}

static struct error *with_cause(struct error *error, int cause)
{
    error->os_code = cause;
    return error;
}

struct error *denial_of_memory(pid_t tid, int cause)
{
    struct proc_status status;
    bool has_ended = !proc_is_alive(tid, &status);
    if (is_refusal(cause) && !has_ended)
        return with_cause(explain_access(tid, &status), cause);
    return error_os(has_ended ? ESRCH : cause, "cannot open the memory of process %d", tid);
}

struct error *denial_of_ptrace(pid_t tid, int cause)
{
    struct proc_status status;
    if (cause == ESRCH || !proc_is_alive(tid, &status))
        return error_os(ESRCH, "cannot attach to thread %d", tid);
    // The kernel knows no thread 0, but a filter does not get as far as asking.
    if (ptrace(PTRACE_SEIZE, 0, 0, 0) < 0 && errno != ESRCH)
        return error_hint(blame_host(error_os(cause, "cannot attach to thread %d", tid)),
                          "a seccomp filter or a sandbox forbids ptrace: in a container allow it "
                          "(--cap-add SYS_PTRACE), or use 'graft shim'");
    if (status.tracer)
        return error_os(cause, "cannot attach to thread %d, which process %d holds with ptrace",
                        tid, status.tracer);
    if (!may_open_memory(tid))
        return with_cause(explain_access(tid, &status), cause);
    return error_os(cause, "cannot attach to thread %d, which another tracer held a moment ago",
                    tid);
}

struct error *denial_of_executable_memory(int cause)
{
    struct error *error = error_os(cause, "cannot map executable memory for graft's code");
    if (!is_refusal(cause))
        return error;
    return error_hint(blame_host(error),
                      "a security policy forbids that: under SELinux allow the program's domain "
                      "'execmem' ('ausearch -m avc' shows the denial), or use 'graft shim'");
}

struct error *denial_for_good(struct error *error)
{
    return error_hint(blame_host(error), "'graft shim' needs no such thing");
}
