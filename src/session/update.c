#include "session/update.h"

#include "abi/calls.h"
#include "base/clock.h"
#include "inject/direct_ranges.h"
#include "inject/go_pause.h"
#include "inject/heap_grants.h"
#include "inject/install.h"
#include "inject/lttng_provider.h"
#include "inject/open_calls.h"
#include "inject/probes.h"
#include "inject/rewrites.h"
#include "process/memory.h"
#include "process/readiness.h"
#include "process/remote_call_thread.h"
#include "session/agent_requests.h"

#include <errno.h>

enum { MAX_ROUNDS = 16, CLEARING_TRIES = 20, STOPPING_TRIES = 4, START_WAIT_MS = 5000 };

// Holds a thread for each mapping alone.
struct lazy_mapper {
    struct mapper mapper;
    struct target *target;
};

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
    TRY(target_hold_thread(target, &tracee));
    scoped_tracee spare = {0};
    struct tracee *runner;
    TRY(remote_call_thread_hold(&tracee, &spare, target->memory_fd, target_is_go(target), &runner));
    struct remote_mapper remote = install_mapper(target, runner);
    return remote.mapper.map(&remote.mapper, remote_addr, size, is_data, mapped);
}

static bool is_in_moved_code(const struct target *target, const struct ledger_head *old,
                             const struct stop_all *stopped)
{
    vec_each (position, &stopped->positions)
        if (target_is_in_arenas(old, position->pc) || vdso_is_in_thunk(&target->vdso, position->pc))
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

// Removes the batches of earlier plans or, without `stopped`, only looks at them.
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
static void make_stoppable(struct session *session, const struct target *target)
{
    if (session->is_live)
        agent_requests_release_vforks(session, target->pid);
}

// Until its first hooks are installed, a process can take memory away unheard. Even later, a
// library may have gone since it was planned. If one is being loaded anew, the loader's hook will
// tell.
static struct error *catch_up(struct target *target, struct modules *modules)
{
    bool was_watched = false, has_library = false;
    vec_each (batch, &target->batches)
        was_watched |= batch->is_live;
    vec_each (module, modules)
        has_library |= module->is_prepared && !module->object->role.is_main;
    if (was_watched && !has_library)
        return NULL;
    TRY(maps_read(target->tid, &target->maps));
    vec_each (module, modules)
        if (!module->object->role.is_main)
            module->is_prepared &= modules_is_in_place(module, &target->maps);
    return was_watched ? NULL : direct_ranges_store(target, modules, false);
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

static struct error *swap_probes(struct session *session, struct reporter *reporter,
                                 struct target *target, struct modules *modules, bool *has_changed)
{
    bool has_outdated = false;
    TRY(remove_outdated(target, modules, NULL, &has_outdated));
    if (!*has_changed && !has_outdated)
        return NULL;
    if (has_outdated)
        rewrites_review(&session->injector, reporter, target);
    vec_each (module, modules)
        if (module->is_prepared && !has_outdated)
            touch_private_code(target, &module->units);

    struct ledger_head previous;
    const struct ledger_head *old = NULL;
    if (target->ledger.previous && !has_outdated) {
        TRY(target_read_ledger(target, target->ledger.previous, &previous));
        old = &previous;
    }
    make_stoppable(session, target);
    scoped_stop_all stopped = {0};
    TRY(stop_when_clear(target, old, modules, &stopped));
    TRY(catch_up(target, modules));
    TRY(heap_grants_revoke(target, &stopped));
    TRY(remove_outdated(target, modules, &stopped, &has_outdated));
    probes_install(&session->injector, reporter, target, modules, &stopped);
    if (has_outdated)
        TRY(open_calls_abandon(&session->injector, reporter, target, modules));
    // What has failed would fail in the next round too.
    *has_changed = has_outdated;
    vec_each (module, modules)
        *has_changed |= module->is_prepared;
    return NULL;
}

// A library that is loaded before the loader's hook is live shows in the next round. After that a
// thread that loads one waits for graft, so the rounds come to an end.
struct error *update_probes(struct session *session, struct reporter *reporter,
                            struct target *target, const struct shared_pool *pool)
{
    bool has_changed = true;
    for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
        scoped_modules modules = {0};
        TRY(maps_read(target->tid, &target->maps));
        reporter_warn(reporter, state_plan_modules(session, target, &modules));
        TRY(probes_forget_unloaded(target, &modules));
        struct lazy_mapper mapper = {{map_in_passing}, target};
        if (probes_are_outdated(target, &modules))
            make_stoppable(session, target);
        TRY(probes_prepare(&session->injector, reporter, target, pool, &modules, &mapper.mapper,
                           true));
        has_changed = false;
        vec_each (module, &modules)
            has_changed |= module->is_prepared;
        TRY(provider_settle(&session->injector, target, &modules));
        TRY(swap_probes(session, reporter, target, &modules, &has_changed));
    }
    return NULL;
}

struct error *update_try_plan(struct session *session, pid_t pid, struct plan **plan)
{
    scoped(target) target = NULL;
    scoped_modules modules = {0};
    if (error_discard(target_open(pid, proc_live_thread(pid), &target)))
        return NULL;
    struct object_probes *probes;
    TRY(state_get_plan(session, pid, &probes));
    *plan = probes->plan;
    TRY(modules_plan(&session->injector, probes, target, &modules));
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
        const struct shared_pool *pool = state_find_pool(session, pid);
        scoped(target) target = NULL;
        if (!pool || error_discard(target_open(pid, proc_live_thread(pid), &target)) ||
            target->ledger.is_ended)
            return NULL;
        bool is_loading = !target->ledger.has_loaded && !pool->memory->unanswered;
        bool is_late = clock_now_ns() > deadline_ns;
        if (is_loading && is_late)
            return error_hint(error_new("its loader has not finished"), "try again once it runs");
        if (is_late ||
            (!is_loading && !provider_is_starting(target) && !readiness_borrows_memory(pid))) {
            *out = take(target);
            return NULL;
        }
        agent_requests_serve(session);
        clock_sleep_ns(NS_PER_MS);
    }
}

static struct error *refresh(struct session *session, struct reporter *reporter, pid_t pid)
{
    scoped(target) target = NULL;
    TRY(open_started(session, pid, &target));
    const struct shared_pool *pool = state_find_pool(session, pid);
    if (!target || !pool)
        return NULL;
    TRY(target_check_vdso(target));
    // The provider's dlopen would wait for a thread that waits for graft in the loader's hook.
    if (session->options.feeds_lttng)
        TRY(update_probes(session, reporter, target, pool));
    struct object_probes *probes;
    TRY(state_get_plan(session, pid, &probes));
    // Before the mappings are read, so that no library slips in between.
    if (target->ledger.has_loaded)
        TRY(target_set(target, settings.reports_loads,
                       injector_needs_loads(&session->injector, probes->plan)));
    return update_probes(session, reporter, target, pool);
}

struct error *update_process(struct session *session, struct reporter *reporter, pid_t pid)
{
    struct error *error = NULL;
    for (int tries = 0; !tries || (error && error->os_code == ETIMEDOUT && tries < STOPPING_TRIES);
         tries++) {
        error_free(error);
        error = refresh(session, reporter, pid);
    }
    if (error && (error->os_code == ESRCH || !state_find_pool(session, pid)))
        error_free(take(error));
    return error ? error_context(error, "cannot change the probes of process %d", pid) : NULL;
}
