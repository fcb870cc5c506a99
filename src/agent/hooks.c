#include "agent/hooks.h"

#include "agent/code_watch.h"
#include "agent/detour.h"
#include "agent/heap.h"
#include "agent/heap_watch.h"
#include "agent/mlock.h"
#include "agent/provider.h"
#include "agent/records.h"
#include "agent/request.h"
#include "agent/thread.h"
#include "agent/withdrawal.h"

#include <linux/fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>

static void before_exec(struct agent *agent, uint64_t directory_fd, uint64_t path)
{
    code_watch_before_end(agent);
    struct thread_identity self = thread_identify(agent);
    if (!thread_is_unfollowed(agent, self))
        request_send(agent, self, REQUEST_EXEC, directory_fd, path);
}

static void before_clone(struct agent *agent, uint64_t flags)
{
    if (!(flags & CLONE_VM) || (flags & CLONE_SETTLS))
        return;
    struct thread_buffer *thread_buffer = thread_find_buffer(agent);
    if (thread_buffer && thread_buffer->sharing != THREAD_SHARED)
        thread_buffer->sharing = flags & CLONE_VFORK ? THREAD_SHARED_UNTIL_EXEC : THREAD_SHARED;
}

static void before_clone3(struct agent *agent, uint64_t arguments)
{
    uint64_t flags;
    if (!runtime_read(agent, thread_identify(agent).vtid, &flags, arguments, sizeof flags))
        flags = CLONE_VM | CLONE_VFORK; // costs one look at the thread's id if it is wrong
    before_clone(agent, flags);
}

static bool is_readable(const struct agent *agent, int32_t vtid, uint64_t address, uint64_t size)
{
    uint8_t byte;
    for (uint64_t at = 0; at < size; at += CPU_PAGE_BYTES)
        if (!runtime_read(agent, vtid, &byte, address + at, 1))
            return false;
    return runtime_read(agent, vtid, &byte, address + size - 1, 1);
}

// `filter` is 0 for strict mode.
static void before_seccomp(struct agent *agent, uint64_t filter)
{
    struct thread_buffer *thread_buffer = thread_find_buffer(agent);
    uint32_t denied = CALLS_ALL | CALLS_OPTIONAL;
    if (filter && thread_buffer && runtime_may(agent, CALL_READ_MEMORY)) {
        int32_t vtid = thread_buffer_vtid(thread_buffer);
        struct sock_fprog program;
        if (!runtime_read(agent, vtid, &program, filter, sizeof program) ||
            !is_readable(agent, vtid, (uint64_t)program.filter,
                         program.len * sizeof *program.filter))
            return; // the kernel will refuse it
        denied = calls_denied_by(program.filter, program.len, CPU_AUDIT_ARCH);
    }
    if ((denied & CALL_MAP_DATA) && runtime_may(agent, CALL_MAP_DATA))
        records_stock_up((struct records *)agent->records);
    __atomic_fetch_or(&agent->settings.denied_calls, denied, __ATOMIC_SEQ_CST);
    if (denied & CALLS_ALL)
        provider_note_seccomp(agent);
    if (!filter)
        runtime_use_heartbeat(agent); // strict mode forbids the counter too
}

static void before_rename(struct agent *agent, int32_t vtid, uint64_t name)
{
    if (agent->settings.has_thread_filter) {
        struct thread_identity self = thread_identify(agent);
        request_send(agent, self, REQUEST_RENAME, (uint64_t)(vtid ? vtid : self.vtid), name);
    }
}

static void before_alternate_stack(struct agent *agent, uint64_t description)
{
    if (!description || !agent->settings.feeds_lttng || (agent->settings.denied_calls & CALLS_ALL))
        return;
    struct thread_buffer *thread_buffer = thread_find_buffer(agent);
    if (thread_buffer)
        detour_note_alternate_stack(agent, thread_buffer, description);
}

static void before_leaving_rseq(struct agent *agent)
{
    struct thread_buffer *thread_buffer = thread_find_buffer(agent);
    if (thread_buffer)
        store_relaxed(&thread_buffer->restarts, RESTARTS_NO);
}

static void before_prctl(struct agent *agent, int option, uint64_t first, uint64_t second)
{
    if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_STRICT)
        before_seccomp(agent, 0);
    else if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_FILTER && second)
        before_seccomp(agent, second);
    else if (option == PR_SET_TSC && first == PR_TSC_SIGSEGV)
        runtime_use_heartbeat(agent);
    else if (option == PR_SET_NAME)
        before_rename(agent, 0, first);
}

static void before_syscall(struct agent *agent, struct hit *hit)
{
    uint64_t first = cpu_syscall_argument(hit, 0);
    uint64_t second = cpu_syscall_argument(hit, 1);
    uint64_t third = cpu_syscall_argument(hit, 2);
    switch (cpu_syscall_number(hit)) {
    case SYS_execve:
        before_exec(agent, (uint64_t)AT_FDCWD, first);
        break;
    case SYS_execveat:
        before_exec(agent, first, second);
        break;
    case SYS_clone:
        before_clone(agent, first);
        break;
    case SYS_clone3:
        before_clone3(agent, first);
        break;
    case CPU_SYS_VFORK:
        before_clone(agent, CLONE_VM | CLONE_VFORK);
        break;
    case SYS_seccomp:
        // libseccomp probes for support with arguments that the kernel refuses.
        if ((uint32_t)first == SECCOMP_SET_MODE_STRICT && !(uint32_t)second && !third)
            before_seccomp(agent, 0);
        else if ((uint32_t)first == SECCOMP_SET_MODE_FILTER && third)
            before_seccomp(agent, third);
        break;
    case SYS_prctl:
        before_prctl(agent, (int)first, second, third);
        break;
    case SYS_mlockall:
        if (mlock_program(agent, (int)first))
            cpu_set_syscall_number(hit, SYS_sched_yield); // which returns 0
        break;
    case SYS_rseq:
        if ((uint32_t)third) // not a registration
            before_leaving_rseq(agent);
        break;
    case SYS_sigaltstack:
        before_alternate_stack(agent, first);
        break;
    case SYS_tkill:
        provider_before_signal(agent, (int32_t)first, (int)second);
        break;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
        provider_before_signal(agent, (int32_t)second, (int)third);
        break;
    case SYS_exit_group:
        code_watch_before_end(agent);
        provider_drain(agent);
        break;
    default:
        if (!withdrawal_before_syscall(agent, hit))
            provider_guard_descriptors(agent, hit);
    }
    heap_watch_before_syscall(agent, hit); // which must see what a new seccomp filter denies
    code_watch_before_syscall(agent, hit);
}

static void after_loading(struct agent *agent)
{
    enum { CONSISTENT = 0, DELETING = 2 };
    const int *state = (const int *)agent->settings.loader_state;
    heap_end_epoch(agent); // a new library may make system calls of its own
    if (state && *state == DELETING) {
        if (agent->loads.vpid && !agent->loads.unload_ticks)
            agent->loads.unload_ticks = runtime_ticks(agent);
        store_relaxed(&agent->loads.map, 0);
        code_watch_before_unload(agent);
    }
    if (!agent->settings.reports_loads || (state && *state != CONSISTENT))
        return;
    struct thread_identity self = thread_identify(agent);
    if (!thread_is_unfollowed(agent, self))
        request_send(agent, self, REQUEST_LOADED, 0, 0);
    provider_update(agent);
}

// pthread_setname_np() names another thread through /proc. A pthread_t is that thread's pointer.
static void before_naming_thread(struct agent *agent, uint64_t thread, uint64_t name)
{
    int32_t own = thread_identify(agent).vtid;
    int32_t vtid;
    if (agent->known_tid_offset &&
        runtime_read(agent, own, &vtid, thread + (uint64_t)agent->known_tid_offset, sizeof vtid) &&
        vtid > 0 && vtid != own)
        before_rename(agent, vtid, name);
}

void hooks_run_idle(struct agent *agent, enum probe_role role)
{
    if (role == ROLE_ON_SYSCALL || role == ROLE_ON_LOADER)
        heap_turn_off(agent);
}

void hooks_run(struct agent *agent, enum probe_role role, struct hit *hit)
{
    if (role == ROLE_ON_SYSCALL)
        before_syscall(agent, hit);
    else if (role == ROLE_ON_LOADER)
        after_loading(agent);
    else if (role == ROLE_ON_LIBC_START)
        provider_start(agent, hit);
    else if (agent->settings.has_thread_filter)
        before_naming_thread(agent, cpu_call_argument(hit, 0), cpu_call_argument(hit, 1));
}
