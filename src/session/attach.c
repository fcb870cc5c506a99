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
    pid_t odd = confinement_find_odd_thread(pid, &status);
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
    TRY(errand_thread_hold(&tracee, &spare, target->memory_fd, target_is_go(target), &runner));
    struct errand_mapper errands = enter_mapper(target, runner);
    return errands.mapper.map(&errands.mapper, remote_addr, size, is_data, mapped);
}

static bool is_in_moved_code(const struct target *target, const struct ledger_head *old,
                             const struct pause *pause)
{
    vec_each (position, &pause->positions)
        if (target_is_in_arenas(old, position->pc) ||
            position->pc - target->foothold.code_start <
                target->foothold.code_end - target->foothold.code_start)
            return true;
    return false;
}

// A thread in code that was moved by an earlier session is about to jump back, perhaps into the
// middle of a new jump. It is out in no time, unless it waits in a system call, after which no
// window begins.
static struct error *pause_when_clear(struct target *target, const struct ledger_head *old,
                                      const struct loadout *loadout, struct pause *pause)
{
    for (int tries = 0;; tries++) {
        TRY(go_pause_begin(pause, target, loadout));
        if (!old || tries == CLEARING_TRIES || !is_in_moved_code(target, old, pause))
            return NULL;
        pause_end(pause);
        clock_sleep_ns(NS_PER_MS);
    }
}

static struct loaded *find_loaded(const struct loadout *loadout, uint64_t bias)
{
    vec_each (loaded, loadout)
        if (loaded->bias == bias)
            return loaded;
    return NULL;
}

// Lifts the batches of earlier plans or, without a pause, only looks at them.
static struct error *lift_outdated(struct target *target, const struct loadout *loadout,
                                   struct pause *pause, bool *has_any)
{
    for (size_t number = 0; number < target->batches.count; number++) {
        const struct batch *batch = &target->batches.items[number];
        const struct loaded *loaded = find_loaded(loadout, batch->bias);
        if (!batch->is_live || !loaded || loaded->object->key == batch->object_key)
            continue;
        *has_any = true;
        if (pause)
            TRY(batch_lift(target, number, pause));
    }
    return NULL;
}

// Only a live change meets a process that already has hooks, whose children wait for graft.
static struct error *make_stoppable(struct session *session, const struct target *target)
{
    if (!session->pilot || !session->is_live)
        return NULL;
    mail_release_vforks(session, target->pid);
    return session->pilot->choose_plan(session->pilot, target->pid);
}

// Until its first hooks are planted, a process can take memory away unheard.
static struct error *survey_if_unwatched(struct target *target, const struct loadout *loadout)
{
    vec_each (batch, &target->batches)
        if (batch->is_live)
            return NULL;
    TRY(maps_read(target->tid, &target->maps));
    return direct_ranges_store(target, loadout, false);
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
                                 struct loadout *loadout, bool *has_changed)
{
    bool has_outdated = false;
    TRY(lift_outdated(target, loadout, NULL, &has_outdated));
    if (!*has_changed && !has_outdated)
        return NULL;
    if (has_outdated)
        rewrites_review(session, target);
    vec_each (loaded, loadout)
        if (loaded->is_prepared && !has_outdated)
            touch_private_code(target, &loaded->units);

    struct ledger_head previous;
    const struct ledger_head *old = NULL;
    if (target->ledger.previous && !has_outdated) {
        TRY(target_read_ledger(target, target->ledger.previous, &previous));
        old = &previous;
    }
    TRY(make_stoppable(session, target));
    scoped_pause pause = {0};
    TRY(pause_when_clear(target, old, loadout, &pause));
    TRY(survey_if_unwatched(target, loadout));
    TRY(lift_outdated(target, loadout, &pause, &has_outdated));
    loadout_plant(session, target, loadout, &pause);
    if (has_outdated)
        TRY(open_calls_abandon(session, target, loadout));
    // What has failed would fail in the next round too.
    *has_changed = has_outdated;
    vec_each (loaded, loadout)
        *has_changed |= loaded->is_prepared;
    return NULL;
}

// A library that is loaded before the loader's hook is live shows in the next round. After that a
// thread that loads one waits for graft, so the rounds come to an end.
static struct error *update(struct session *session, struct target *target,
                            const struct pool_reader *pool)
{
    bool has_changed = true;
    for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
        scoped_loadout loadout = {0};
        TRY(maps_read(target->tid, &target->maps));
        session_warn(session, loadout_survey(session, target, &loadout));
        TRY(loadout_forget_unloaded(target, &loadout));
        struct lazy_mapper mapper = {{map_in_passing}, target};
        if (loadout_has_work(target, &loadout))
            TRY(make_stoppable(session, target));
        TRY(loadout_prepare(session, target, pool, &loadout, &mapper.mapper, true));
        has_changed = false;
        vec_each (loaded, &loadout)
            has_changed |= loaded->is_prepared;
        TRY(provider_settle(session, target, &loadout));
        TRY(swap_probes(session, target, &loadout, &has_changed));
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
            TRY(leave_process(target));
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
    TRY(foothold_read(target->memory_fd, &target->maps, &target->foothold));
    if (target->foothold.note.agent != agent)
        return error_new("another graft has just attached to it");
    struct agent_settings settings = session_agent_settings(session);
    settings.is_go = is_go;
    scoped_tracee spare = {0};
    struct tracee *runner;
    TRY(errand_thread_hold(&tracee, &spare, target->memory_fd, is_go, &runner));
    TRY(enter_process(target, runner, settings, session->options.geometry, pool));
    session_add_pool(session, *pool);
    return NULL;
}

static struct error *attach(struct session *session, struct identity process)
{
    pid_t pid = process.pid;
    scoped(target) target = NULL;
    TRY(open_vacant(pid, &target));
    scoped_loadout loadout = {0};
    TRY(loadout_survey(session, target, &loadout));
    TRY(provider_check(session, &loadout, false));
    if (!session->is_live)
        TRY(plan_check(session->inventory.plan));
    // From here on the target's descriptor reaches this program's memory or none.
    if (!identity_holds(process))
        return error_os(ESRCH, "it has ended");
    struct pool_reader *pool = NULL;
    TRY(enter_running(session, target, loadout.is_go, &pool));
    TRY(loadout_watch_loader(target, &loadout));
    TRY(loadout_describe(session, target, &loadout, false));
    return update(session, target, pool);
}

struct pool_reader *attach_find_pool(const struct session *session, pid_t pid)
{
    scoped_maps maps = {0};
    if (session->recorder.pools.count && pid != getpid())
        target_read_maps(pid, &maps);
    vec_each (mapping, &maps)
        vec_each (pool, &session->recorder.pools)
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

struct error *attach_survey(struct session *session, pid_t pid)
{
    scoped(target) target = NULL;
    scoped_loadout loadout = {0};
    if (error_discard(target_open(pid, proc_live_thread(pid), &target)))
        return NULL;
    TRY(loadout_survey(session, target, &loadout));
    if (!target->ledger.is_ended && target->batches.count + loadout.count > LEDGER_MAX_BATCHES)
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
        for (size_t i = 0; i < session->recorder.pools.count; i++)
            mail_serve(session, session->recorder.pools.items[i]);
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
    TRY(target_check_foothold(target));
    // The provider's dlopen would wait for a thread that waits for graft in the loader's hook.
    if (session->options.feeds_lttng)
        TRY(update(session, target, pool));
    TRY(session->pilot->choose_plan(session->pilot, pid));
    // Before the mappings are read, so that no library slips in between.
    if (target->ledger.has_loaded)
        TRY(target_set(target, settings.reports_loads, inventory_needs_loads(&session->inventory)));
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
