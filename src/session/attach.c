#include "session/attach.h"

#include "abi/calls.h"
#include "base/clock.h"
#include "inject/direct_ranges.h"
#include "inject/go_pause.h"
#include "inject/install.h"
#include "inject/lttng_provider.h"
#include "inject/modules.h"
#include "inject/open_calls.h"
#include "inject/uninstall.h"
#include "process/denial.h"
#include "process/memory.h"
#include "process/readiness.h"
#include "process/remote_call_thread.h"
#include "process/seccomp.h"
#include "session/agent_requests.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_ROUNDS = 16,
    CLEARING_TRIES = 20,
    STOPPING_TRIES = 4,
    GUARDIAN_WAIT_MS = 500,
    LOADER_WAIT_MS = 1000,
    START_WAIT_MS = 5000,
};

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
    if (!tid || error_discard(proc_status(tid, &status)))
        return error_hint(error_os(ESRCH, "process %d is exiting, or is a zombie", pid),
                          "start it again, under graft");
    struct proc_status tracer = {.name = "another process"};
    if (status.tracer) {
        error_free(proc_status(status.tracer, &tracer));
        return error_hint(
            error_new("process %d is already held by a debugger or tracer: %s (pid %d)", pid,
                      tracer.name, status.tracer),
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

// Holds a thread for each mapping alone.
struct lazy_mapper {
    struct mapper mapper;
    struct target *target;
};

static struct error *hold_one_thread(const struct target *target, struct tracee *tracee)
{
    TRY(tracee_seize(tracee, target->pid, target->tid));
    return tracee_await_stop(tracee);
}

static struct error *map_in_passing(struct mapper *mapper, uint64_t remote_addr, uint64_t size,
                                    bool is_data, uint64_t *mapped)
{
    struct target *target = ((struct lazy_mapper *)mapper)->target;
    uint32_t denied;
    TRY(memory_read(target->memory_fd,
                    target->agent + offsetof(struct agent, settings.denied_calls), &denied,
                    sizeof denied));
    if (denied & CALL_MAP_CODE)
        return error_new("its seccomp filter forbids mapping more code");
    scoped_tracee tracee = {0};
    TRY(hold_one_thread(target, &tracee));
    scoped_tracee spare = {0};
    struct tracee *runner;
    TRY(remote_call_thread_hold(&tracee, &spare, target->memory_fd, target_is_go(target), &runner));
    struct remote_mapper mapper_calls = install_mapper(target, runner);
    return mapper_calls.mapper.map(&mapper_calls.mapper, remote_addr, size, is_data, mapped);
}

static bool is_in_moved_code(const struct target *target, const struct ledger_head *old,
                             const struct stop_all *stopped)
{
    vec_each (position, &stopped->positions)
        if (target_is_in_arenas(old, position->pc) ||
            position->pc - target->vdso.code_start <
                target->vdso.code_end - target->vdso.code_start)
            return true;
    return false;
}

// A thread in code that was moved by an earlier session is about to jump back, perhaps into the
// middle of a new jump. It is out in no time, unless it waits in a system call, after which no
// window begins.
static struct error *stop_when_clear(struct target *target, const struct ledger_head *old,
                                     const struct modules *modules, struct stop_all *stopped)
{
    for (int tries = 0;; tries++) {
        TRY(go_pause_begin(stopped, target, modules));
        if (!old || tries == CLEARING_TRIES || !is_in_moved_code(target, old, stopped))
            return NULL;
        stop_all_end(stopped);
        clock_sleep_ns(NS_PER_MS);
    }
}

static struct module *find_module(const struct modules *modules, uint64_t bias)
{
    vec_each (module, modules)
        if (module->bias == bias)
            return module;
    return NULL;
}

// Removes the batches of earlier plans or, without a pause, only looks at them.
static struct error *remove_outdated(struct target *target, const struct modules *modules,
                                     struct stop_all *stopped, bool *has_any)
{
    for (size_t number = 0; number < target->batches.count; number++) {
        const struct patch_batch *batch = &target->batches.items[number];
        const struct module *module = find_module(modules, batch->bias);
        if (!batch->is_live || !module || module->object->key == batch->object_key)
            continue;
        *has_any = true;
        if (stopped)
            TRY(patches_remove(target, number, stopped));
    }
    return NULL;
}

// Only a live change meets a process that already has hooks, whose children wait for graft.
static struct error *make_stoppable(struct session *session, const struct target *target)
{
    if (!session->pilot || !session->is_live)
        return NULL;
    agent_requests_release_vforks(session, target->pid);
    return session->pilot->choose_plan(session->pilot, target->pid);
}

// Until its first hooks are installed, a process can take memory away unheard.
static struct error *scan_if_unwatched(struct target *target, const struct modules *modules)
{
    vec_each (batch, &target->batches)
        if (batch->is_live)
            return NULL;
    TRY(maps_read(target->tid, &target->maps));
    return direct_ranges_store(target, modules, false);
}

// A touch writes back what it has read, which could undo a store of the program's own.
static void touch_private_code(const struct target *target, const struct units *units)
{
    vec_each (unit, units) {
        const struct mapping *mapping = maps_at(&target->maps, unit->address);
        if (!mapping || mapping->is_writable || mapping->is_shared)
            return;
    }
    text_touch(target, &units->writes);
}

static struct error *swap_probes(struct session *session, struct target *target,
                                 struct modules *modules, bool *has_changed)
{
    bool has_outdated = false;
    TRY(remove_outdated(target, modules, NULL, &has_outdated));
    if (!*has_changed && !has_outdated)
        return NULL;
    if (has_outdated)
        rewrites_review(session, target);
    vec_each (module, modules)
        if (module->is_prepared && !has_outdated)
            touch_private_code(target, &module->units);

    struct ledger_head previous;
    const struct ledger_head *old = NULL;
    if (target->ledger.previous && !has_outdated) {
        TRY(target_read_ledger(target, target->ledger.previous, &previous));
        old = &previous;
    }
    TRY(make_stoppable(session, target));
    scoped_stop_all stopped = {0};
    TRY(stop_when_clear(target, old, modules, &stopped));
    TRY(scan_if_unwatched(target, modules));
    TRY(remove_outdated(target, modules, &stopped, &has_outdated));
    modules_install(session, target, modules, &stopped);
    if (has_outdated)
        TRY(open_calls_abandon(session, target, modules));
    // What has failed would fail in the next round too.
    *has_changed = has_outdated;
    vec_each (module, modules)
        *has_changed |= module->is_prepared;
    return NULL;
}

// A library that is loaded before the loader's hook is live shows in the next round. After that a
// thread that loads one waits for graft, so the rounds come to an end.
static struct error *update(struct session *session, struct target *target,
                            const struct pool_reader *pool)
{
    bool has_changed = true;
    for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
        scoped_modules modules = {0};
        TRY(maps_read(target->tid, &target->maps));
        session_warn(session, modules_plan(session, target, &modules));
        TRY(modules_forget_unloaded(target, &modules));
        struct lazy_mapper mapper = {{map_in_passing}, target};
        if (modules_has_work(target, &modules))
            TRY(make_stoppable(session, target));
        TRY(modules_prepare(session, target, pool, &modules, &mapper.mapper, true));
        has_changed = false;
        vec_each (module, &modules)
            has_changed |= module->is_prepared;
        TRY(provider_settle(session, target, &modules));
        TRY(swap_probes(session, target, &modules, &has_changed));
    }
    return NULL;
}

static bool has_live_owner(const struct target *target)
{
    const struct ledger_head *ledger = &target->ledger;
    if (ledger->owner_pid_namespace == proc_pid_namespace(0))
        return proc_start_time(ledger->owner_pid) == ledger->owner_start_time &&
               proc_live_thread(ledger->owner_pid);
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

static struct error *enter_running(struct session *session, struct target *target, bool is_go,
                                   struct pool_reader **pool)
{
    scoped_tracee tracee = {0};
    TRY(hold_one_thread(target, &tracee));
    // Holding the thread shuts out any other graft, which may have been quicker.
    uint64_t agent = target->agent;
    TRY(vdso_read(target->memory_fd, &target->maps, &target->vdso));
    if (target->vdso.note.agent != agent)
        return error_new("another graft has just attached to it");
    struct agent_settings settings = session_agent_settings(session);
    settings.is_go = is_go;
    scoped_tracee spare = {0};
    struct tracee *runner;
    TRY(remote_call_thread_hold(&tracee, &spare, target->memory_fd, is_go, &runner));
    TRY(install_agent(target, runner, settings, session->options.geometry, pool));
    session_add_pool(session, *pool);
    return NULL;
}

static struct error *attach(struct session *session, struct identity process)
{
    pid_t pid = process.pid;
    scoped(target) target = NULL;
    TRY(open_vacant(pid, &target));
    scoped_modules modules = {0};
    TRY(modules_plan(session, target, &modules));
    TRY(provider_check(session, &modules, false));
    if (!session->is_live)
        TRY(plan_check(session->injector.plan));
    // From here on the target's descriptor reaches this program's memory or none.
    if (!identity_holds(process))
        return error_os(ESRCH, "it has ended");
    struct pool_reader *pool = NULL;
    TRY(enter_running(session, target, modules.is_go, &pool));
    TRY(modules_watch_loader(target, &modules));
    TRY(modules_describe(session, target, &modules, false));
    return update(session, target, pool);
}

struct pool_reader *attach_find_pool(const struct session *session, pid_t pid)
{
    scoped_maps maps = {0};
    if (session->consumer.pools.count && pid != getpid())
        target_read_maps(pid, &maps);
    vec_each (mapping, &maps)
        vec_each (pool, &session->consumer.pools)
            if (target_is_pool(mapping, (*pool)->inode))
                return *pool;
    return NULL;
}

struct error *attach_process(struct session *session, struct identity process)
{
    pid_t pid = process.pid;
    if (attach_find_pool(session, pid))
        return NULL;
    TRY(attach_check(pid));
    // As in `app & graft record -p $!`.
    for (int waited_ms = 0; waited_ms < LOADER_WAIT_MS && readiness_is_loading(pid); waited_ms++)
        clock_sleep_ns(NS_PER_MS);
    struct error *error = attach(session, process);
    return error && !error->is_usage ? error_context(error, "cannot trace process %d", pid) : error;
}

struct error *attach_plan(struct session *session, pid_t pid)
{
    scoped(target) target = NULL;
    scoped_modules modules = {0};
    if (error_discard(target_open(pid, proc_live_thread(pid), &target)))
        return NULL;
    TRY(modules_plan(session, target, &modules));
    if (!target->ledger.is_ended && target->batches.count + modules.count > LEDGER_MAX_BATCHES)
        return error_hint(
            error_new("process %d has had as many changes as one session allows", pid),
            "end the session and start another");
    return NULL;
}

// A program that was entered at its exec is not yet one that can be treated as running: its
// libraries are half mapped, or libc is not set up. It gets there only if graft answers its hooks.
// `out` stays NULL if the session is no longer in the process.
static struct error *open_started(struct session *session, pid_t pid, struct target **out)
{
    for (uint64_t deadline_ns = clock_now_ns() + START_WAIT_MS * (uint64_t)NS_PER_MS;;) {
        const struct pool_reader *pool = attach_find_pool(session, pid);
        scoped(target) target = NULL;
        if (!pool || error_discard(target_open(pid, proc_live_thread(pid), &target)) ||
            target->ledger.is_ended)
            return NULL;
        bool is_loading = !target->ledger.has_loaded && !pool->pool->unanswered;
        bool is_late = clock_now_ns() > deadline_ns;
        if (is_loading && is_late)
            return error_hint(error_new("its loader has not finished"), "try again once it runs");
        if (is_late ||
            (!is_loading && !provider_is_starting(target) && !readiness_borrows_memory(pid))) {
            *out = take(target);
            return NULL;
        }
        for (size_t i = 0; i < session->consumer.pools.count; i++)
            agent_requests_serve(session, session->consumer.pools.items[i]);
        clock_sleep_ns(NS_PER_MS);
    }
}

static struct error *refresh(struct session *session, pid_t pid)
{
    scoped(target) target = NULL;
    TRY(open_started(session, pid, &target));
    const struct pool_reader *pool = attach_find_pool(session, pid);
    if (!target || !pool)
        return NULL;
    TRY(target_check_vdso(target));
    // The provider's dlopen would wait for a thread that waits for graft in the loader's hook.
    if (session->options.feeds_lttng)
        TRY(update(session, target, pool));
    TRY(session->pilot->choose_plan(session->pilot, pid));
    // Before the mappings are read, so that no library slips in between.
    if (target->ledger.has_loaded)
        TRY(target_set(target, settings.reports_loads, injector_needs_loads(&session->injector)));
    return update(session, target, pool);
}

struct error *attach_refresh(struct session *session, pid_t pid)
{
    struct error *error = NULL;
    for (int tries = 0; !tries || (error && error->os_code == ETIMEDOUT && tries < STOPPING_TRIES);
         tries++) {
        error_free(error);
        error = refresh(session, pid);
    }
    if (error && (error->os_code == ESRCH || !attach_find_pool(session, pid)))
        error_free(take(error));
    return error ? error_context(error, "cannot change the probes of process %d", pid) : NULL;
}
