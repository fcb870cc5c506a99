#include "session/attach.h"

#include "base/clock.h"
#include "inject/install.h"
#include "inject/lttng_provider.h"
#include "inject/runtime_facts.h"
#include "inject/uninstall.h"
#include "process/denial.h"
#include "process/memory.h"
#include "process/readiness.h"
#include "process/remote_call_thread.h"
#include "process/seccomp.h"
#include "session/pools.h"
#include "session/update.h"

#include <errno.h>
#include <unistd.h>

enum { GUARDIAN_WAIT_MS = 500, LOADER_WAIT_MS = 1000 };

struct error *attach_check(pid_t pid)
{
    TRY(denial_check_kernel());
    struct proc_status status;
    if (error_discard(proc_status(pid, &status)))
        return error_hint(error_os(ESRCH, "cannot attach to %d", pid),
                          "'ps -e' lists the processes");
    if (status.pid != pid)
        return error_hint(error_new("%d is a thread of process %d, not a process", pid, status.pid),
                          "use -p %d --tid %d", status.pid, pid);
    if (pid == getpid())
        return error_new("graft cannot trace itself");
    pid_t tid = proc_live_thread(pid);
    // A guardian may take the thread again at any moment, so a later look would prove nothing.
    pid_t holder = tracee_await_other_graft(tid);
    if (!tid || error_discard(proc_status(tid, &status)))
        return error_hint(error_os(ESRCH, "process %d is exiting, or is a zombie", pid),
                          "start it again, under graft");
    struct proc_status tracer = {.name = "another process"};
    if (holder) {
        error_free(proc_status(holder, &tracer));
        return error_hint(
            error_new("process %d is already held by a debugger or tracer: %s (pid %d)", pid,
                      tracer.name, holder),
            "detach that first; it can attach again once graft is tracing");
    }
    if (status.state == 'T')
        return error_hint(error_new("process %d is stopped", pid),
                          "let it go on with 'kill -CONT %d'", pid);
    // The probes would make, in every thread, the system calls that one thread's filter allows.
    pid_t odd = seccomp_find_odd_thread(pid, &status);
    if (odd)
        return error_hint(
            error_new("thread %d of process %d has a seccomp filter of its own", odd, pid),
            "start it under graft, or use 'graft shim'");
    scoped_fd memory_fd = -1;
    scoped(error) error = memory_open(tid, &memory_fd);
    if (error && !error->hint)
        return error_hint(take(error), "it may be a kernel thread, or be exiting");
    return take(error);
}

static bool has_live_owner(const struct target *target)
{
    const struct ledger_head *ledger = &target->ledger;
    if (ledger->owner_pid_namespace == proc_pid_namespace(0))
        return proc_start_time(ledger->owner_pid) == ledger->owner_start_time &&
               proc_is_alive(proc_live_thread(ledger->owner_pid), NULL);
    uint64_t beats[2] = {0};
    for (int i = 0; i < 2; i++) {
        clock_sleep_ns(i ? GUARDIAN_WAIT_MS * NS_PER_MS : 0);
        error_free(memory_read(target->memory_fd,
                               ledger->pool_addr + offsetof(struct pool, heartbeat), &beats[i],
                               sizeof *beats));
    }
    return beats[0] != beats[1];
}

// Opens the process with no session in it, ending that of a dead graft if its guardian does not.
static struct error *open_vacant(pid_t pid, struct target **out)
{
    for (int waited_ms = 0;; waited_ms += 10) {
        scoped(target) target = NULL;
        TRY(target_open(pid, proc_live_thread(pid), &target));
        if (!target->agent || target->ledger.is_ended) {
            *out = take(target);
            return NULL;
        }
        if (has_live_owner(target))
            return error_hint(
                error_new("another graft (pid %d) is already tracing it", target->ledger.owner_pid),
                "end that one first, or start it with --session NAME and add probes with 'graft "
                "enable-event'");
        if (waited_ms >= GUARDIAN_WAIT_MS)
            TRY(uninstall_process(target));
        else
            clock_sleep_ns(10 * NS_PER_MS);
    }
}

static struct error *enter_running(struct session *session, struct reporter *reporter,
                                   struct target *target, bool is_go, struct shared_pool **pool)
{
    scoped_tracee tracee = {0};
    TRY(target_hold_thread(target, &tracee));
    // Holding the thread shuts out any other graft, which may have been quicker.
    uint64_t agent = target->agent;
    TRY(vdso_read(target->memory_fd, &target->maps, &target->vdso));
    if (target->vdso.note.agent != agent)
        return error_new("another graft has just attached to it");
    struct agent_settings settings = state_agent_settings(session);
    settings.is_go = is_go;
    scoped_tracee spare = {0};
    struct tracee *runner;
    TRY(remote_call_thread_hold(&tracee, &spare, target->memory_fd, is_go, &runner));
    TRY(install_agent(target, runner, settings, session->options.geometry, pool));
    pools_add(session, reporter, *pool);
    return NULL;
}

static struct error *attach(struct session *session, struct reporter *reporter,
                            struct identity process)
{
    pid_t pid = process.pid;
    scoped(target) target = NULL;
    TRY(open_vacant(pid, &target));
    scoped_modules modules = {0};
    TRY(state_plan_modules(session, target, &modules));
    TRY(provider_check(&session->injector, &modules, false));
    if (!session->is_live)
        TRY(plan_check(modules.probes->plan));
    // From here on the target's descriptor reaches this program's memory or none.
    if (!identity_holds(process))
        return error_os(ESRCH, "it has ended");
    struct shared_pool *pool = NULL;
    TRY(enter_running(session, reporter, target, modules.is_go, &pool));
    if (plan_has_scopes(modules.probes->plan))
        state_note_late_scopes(session);
    TRY(runtime_facts_store_loader(target, &modules));
    TRY(runtime_facts_store(&session->injector, target, &modules, false));
    return update_probes(session, reporter, target, pool);
}

struct error *attach_process(struct session *session, struct reporter *reporter,
                             struct identity process)
{
    pid_t pid = process.pid;
    if (state_find_pool(session, pid))
        return NULL;
    TRY(attach_check(pid));
    // As in `app & graft record -p $!`.
    for (int waited_ms = 0; waited_ms < LOADER_WAIT_MS && readiness_is_loading(pid); waited_ms++)
        clock_sleep_ns(NS_PER_MS);
    struct error *error = attach(session, reporter, process);
    return error && !error->is_usage ? error_context(error, "cannot trace process %d", pid) : error;
}
