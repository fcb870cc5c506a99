#include "session/attach.h"
#include "session/dry_run.h"
#include "session/internal.h"
#include "session/threads.h"

#include <errno.h>
#include <string.h>

enum { MAX_ROUNDS = 8, LINEUPS_REMEMBERED = 1 << 16 };

// What a batch of orders asks for beyond its course.
struct change {
    struct course course; // the new one, and once that is in force the old
    struct identities newcomers;
    struct strings enabled; // the names of the new events
    bool has_probes, adds_contexts, has_tracking;
};

static void change_fini(struct change *change)
{
    roster_fini(&change->course.roster);
    tracking_fini(&change->course.tracking);
    vec_fini(&change->newcomers);
    vec_fini(&change->enabled);
}

void steering_list_events(struct steering *steering, pid_t pid, struct roster_events *events)
{
    const struct session *session = steering->session;
    struct identity program = identity_of_program(pid);
    if (identities_cover(&steering->runners, program))
        return;
    const struct pool_reader *pool =
        steering->store.audiences.count ? attach_find_pool(session, pid) : NULL;
    vec_each (event, &steering->course.roster.events)
        if (!(*event)->audience ||
            audience_includes((*event)->audience, program, pool ? pool->first_pid : 0,
                              session->options.follows_children))
            vec_push(events, *event);
}

void steering_list_members(const struct steering *steering, struct pids *pids)
{
    pids->count = 0;
    if (steering->session->recorder.pools.count)
        proc_list_processes(pids);
    size_t kept = 0;
    vec_each (pid, pids)
        if (attach_find_pool(steering->session, *pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

static struct error *choose_plan(struct pilot *pilot, pid_t pid)
{
    struct steering *steering = (struct steering *)pilot;
    scoped_vec struct roster_events events = {0};
    steering_list_events(steering, pid, &events);
    struct error *error = lineups_select(&steering->lineups, &steering->course.roster, &events,
                                         map_get(&steering->last_lineups, (uint64_t)pid));
    if (error) // no probes are better than another process's
        error_free(lineups_select(&steering->lineups, &steering->course.roster,
                                  &(struct roster_events){0}, NULL));
    if (steering->last_lineups.count == LINEUPS_REMEMBERED)
        map_fini(&steering->last_lineups);
    map_put(&steering->last_lineups, (uint64_t)pid, steering->lineups.current);
    return error;
}

static bool admits(struct pilot *pilot, struct thread_ids thread, bool is_chosen)
{
    return tracking_admits(&((struct steering *)pilot)->course.tracking, thread, is_chosen);
}

static void list_audiences(struct steering *steering)
{
    struct watcher *watcher = &steering->watcher;
    watcher->audiences.count = 0;
    if (steering->watched)
        vec_push(&watcher->audiences, steering->watched);
    vec_each (event, &steering->course.roster.events)
        if ((*event)->audience && choice_is_given(&(*event)->audience->chooser.choice))
            vec_push(&watcher->audiences, (*event)->audience);
    bool *watches_loads = &steering->session->inventory.watches_loads;
    vec_each (audience, &watcher->audiences)
        vec_each (file, &(*audience)->chooser.files)
            *watches_loads |= file->kind == FILE_LIBRARY;
}

static struct error *start(struct pilot *pilot)
{
    struct steering *steering = (struct steering *)pilot;
    steering->has_started = true;
    vec_each (process, &steering->awaited)
        TRY(attach_process(steering->session, *process));
    return watcher_look(&steering->watcher);
}

struct steering *steering_new(struct session *session)
{
    struct steering *steering = xcalloc(1, sizeof *steering);
    steering->pilot = (struct pilot){start, choose_plan, admits};
    steering->session = session;
    steering->store.base = session->options.request;
    roster_init(&steering->course.roster, &steering->store);
    steering->course.tracking.has_thread_choice =
        session->options.threads.tids.count || session->options.threads.names.count;
    lineups_init(&steering->lineups, &session->inventory, &steering->course.roster);
    watcher_init(&steering->watcher, session);
    session->pilot = &steering->pilot;
    return steering;
}

void steering_free(struct steering *steering)
{
    watcher_fini(&steering->watcher);
    identities_fini(&steering->runners);
    vec_fini(&steering->awaited);
    if (steering->watched)
        audience_free(steering->watched);
    map_fini(&steering->last_lineups);
    map_fini(&steering->heard);
    lineups_fini(&steering->lineups);
    roster_fini(&steering->course.roster);
    tracking_fini(&steering->course.tracking);
    roster_store_fini(&steering->store);
    free(steering);
}

struct error *steering_watch(struct steering *steering, const struct process_choice *choice)
{
    TRY(audience_new(&(struct pids){0}, choice, &steering->watched));
    list_audiences(steering);
    return choice->paths.count ? rehearsal_try_request(steering->store.base, steering->watched)
                               : NULL;
}

static struct error *add_newcomers(const struct steering *steering, const struct order *order,
                                   struct change *change)
{
    vec_each (pid, &order->ids[ID_PID].ids) {
        struct identity process = identity_of_process(*pid);
        struct proc_status status;
        if (!error_discard(proc_status(*pid, &status)) && status.pid != *pid)
            return error_hint(
                error_new("%d is a thread of process %d, not a process", *pid, status.pid),
                "use --pid %d, and 'graft track --tid %d'", status.pid, *pid);
        bool is_coming = false;
        vec_each (own, &steering->session->options.pids)
            is_coming |= *own == *pid && !steering->has_started;
        if (is_coming || attach_find_pool(steering->session, *pid))
            continue;
        TRY(attach_check(*pid));
        vec_push(&change->newcomers, process);
    }
    return NULL;
}

static struct error *draft(struct steering *steering, const struct order *order,
                           struct change *change)
{
    struct roster *roster = &change->course.roster;
    size_t known = change->newcomers.count;
    if (order->verb != ORDER_UNTRACK)
        TRY(add_newcomers(steering, order, change));
    switch (order->verb) {
    case ORDER_ENABLE_EVENT:
        change->has_probes = true;
        TRY(roster_enable(roster, order));
        vec_push(&change->enabled, order->events.items[0]);
        return rehearsal_try_event(roster, *vec_last(&roster->events));
    case ORDER_DISABLE_EVENT:
        change->has_probes = true;
        return roster_disable(roster, order);
    case ORDER_ADD_CONTEXT:
        change->has_probes = change->adds_contexts = true;
        TRY(roster_add_context(roster, order));
        vec_each (event, &roster->events)
            TRY(rehearsal_try_event(roster, *event));
        return rehearsal_try_event(roster, NULL);
    case ORDER_TRACK:
    case ORDER_UNTRACK:
        change->has_tracking = true;
        return tracking_apply(&change->course.tracking, order,
                              change->newcomers.count - known == order->ids[ID_PID].ids.count);
    case ORDER_RUN:
        identities_forget_dead(&steering->runners);
        vec_each (pid, &order->ids[ID_PID].ids)
            identities_put(&steering->runners, identity_of_program(*pid));
        return NULL;
    default:
        return NULL;
    }
}

static void swap_course(struct steering *steering, struct change *change)
{
    struct course other = steering->course;
    steering->course = change->course;
    change->course = other;
    list_audiences(steering);
}

// Plans for every process before any is touched. The mistakes of other events are not this
// change's.
static struct error *try_plans(struct steering *steering, const struct change *change,
                               const struct plan **rejected)
{
    struct session *session = steering->session;
    scoped_vec struct pids pids = {0};
    steering_list_members(steering, &pids);
    vec_each (process, &change->newcomers)
        vec_push(&pids, process->pid);
    scoped_map plans = {0};
    vec_each (pid, &pids) {
        TRY(attach_survey(session, *pid));
        map_put(&plans, (uintptr_t)session->inventory.plan, session->inventory.plan);
    }
    map_each (entry, &plans) {
        *rejected = entry->value;
        vec_each (name, &change->enabled)
            TRY(plan_check_event(entry->value, *name));
        if (change->adds_contexts)
            TRY(plan_check_contexts(entry->value));
    }
    *rejected = NULL;
    map_each (entry, &plans)
        if (!error_discard(plan_check(entry->value)))
            plan_list_late_notes(entry->value, &session->inventory.notes);
    return NULL;
}

static struct error *check_plans(struct steering *steering, const struct change *change)
{
    const struct plan *rejected = NULL;
    steering->session->inventory.holds_skips = true;
    struct error *error = try_plans(steering, change, &rejected);
    inventory_release_skips(&steering->session->inventory, rejected);
    return error;
}

// A child that is forked meanwhile has its parent's old probes, and is found in the next round.
static struct error *refresh_members(struct steering *steering)
{
    scoped_map done = {0};
    scoped_vec struct pids pids = {0};
    struct error *first = NULL;
    for (size_t round = 0, known = SIZE_MAX; round < MAX_ROUNDS && done.count != known; round++) {
        known = done.count;
        steering_list_members(steering, &pids);
        vec_each (pid, &pids) {
            if (map_get(&done, (uint64_t)*pid))
                continue;
            map_put(&done, (uint64_t)*pid, steering);
            struct error *error = attach_refresh(steering->session, *pid);
            if (first)
                error_free(error);
            else
                first = error;
        }
    }
    return first;
}

static struct error *enforce(struct steering *steering, const struct change *change)
{
    vec_each (process, &change->newcomers)
        TRY(attach_process(steering->session, *process));
    if (change->has_probes) {
        TRY(refresh_members(steering));
        TRY(watcher_look(&steering->watcher));
    }
    return NULL;
}

static struct error *commit(struct steering *steering, struct change *change)
{
    struct session *session = steering->session;
    swap_course(steering, change);
    if (!steering->has_started) {
        vec_each (process, &change->newcomers)
            vec_push(&steering->awaited, *process);
        return NULL;
    }
    size_t known_skips = session->inventory.skipped.count;
    struct error *error = change->has_probes ? check_plans(steering, change) : NULL;
    // A plan with fewer events has nothing new to say, but may say it in other words.
    if (change->has_probes && !change->enabled.count && !change->adds_contexts &&
        !change->newcomers.count)
        session->inventory.notes.count = 0;
    error = error ? error : enforce(steering, change);
    if (error) {
        swap_course(steering, change);
        session->inventory.notes.count = 0;
        session_warn(session, refresh_members(steering));
    }
    if (change->has_tracking)
        threads_review(session);
    session_say_notes(session);
    if (!error)
        status_say_doubts(steering, &change->enabled, known_skips);
    return error;
}

static struct error *snapshot(struct session *session, struct reply *reply)
{
    HOLD_RECORDER(&session->recorder);
    const struct packer *packer = &session->recorder.packer;
    uint64_t before = packer->tally.events;
    recorder_flush(&session->recorder, SWEEP_SNAPSHOT);
    if (packer->sink_error)
        return error_new("%s", packer->sink_error->message);
    uint64_t count = packer->tally.events - before;
    strbuf_format(&reply->output, "Wrote %lu event%s\n", (unsigned long)count,
                  count == 1 ? "" : "s");
    return NULL;
}

static struct error *obey(struct steering *steering, const struct orders *orders,
                          struct reply *reply)
{
    __attribute__((cleanup(change_fini))) struct change change = {0};
    roster_copy(&change.course.roster, &steering->course.roster);
    tracking_copy(&change.course.tracking, &steering->course.tracking);
    vec_each (order, orders)
        TRY(order_blame(order, draft(steering, order, &change)));
    TRY(commit(steering, &change));
    vec_each (order, orders) {
        if (order->verb == ORDER_SNAPSHOT)
            TRY(snapshot(steering->session, reply));
        if (order->verb == ORDER_STATUS)
            status_describe(steering, &reply->output);
    }
    return NULL;
}

struct error *steering_obey(void *opaque, const struct orders *orders, struct reply *reply)
{
    struct steering *steering = opaque;
    struct session *session = steering->session;
    session_say_notes(session);
    struct map said = session->said;
    session->said = steering->heard;
    session->transcript = &reply->notes;
    struct error *error = obey(steering, orders, reply);
    session->transcript = NULL;
    steering->heard = session->said;
    session->said = said;
    map_each (entry, &steering->heard)
        map_put_text(&session->said, entry->bytes, session);
    return error;
}

size_t steering_event_count(const struct steering *steering)
{
    return steering->course.roster.events.count;
}

// Each plan has counted its probes, though most are those of the plan before it.
static void count_probes_once(struct session *session)
{
    scoped_map seen = {0};
    session->function_count = session->site_count = 0;
    vec_each (object, &session->inventory.all) {
        for (size_t i = 0; (*object)->is_counted && i < (*object)->plantings.count; i++) {
            const struct stub_request *stub = &(*object)->plantings.items[i].stub;
            uint64_t key[] = {(uintptr_t)(*object)->image, stub->address, stub->is_mid_function};
            if (!(*object)->plantings.items[i].is_probe || map_get_bytes(&seen, key, sizeof key))
                continue;
            map_put_bytes(&seen, key, sizeof key, session);
            *(stub->is_mid_function ? &session->site_count : &session->function_count) += 1;
        }
    }
}

void steering_report(struct steering *steering)
{
    count_probes_once(steering->session);
    watcher_report(&steering->watcher);
}

void steering_list_unmatched(const struct steering *steering, struct strings *sentences)
{
    struct plan *last = steering->session->inventory.plan;
    if (steering->lineups.by_events.count == 1) {
        plan_list_unmatched(last, sentences);
        return;
    }
    vec_each (event, &steering->course.roster.events) {
        struct plan *best = lineups_find_best_plan(&steering->lineups, *event);
        if (best)
            plan_list_misses(best, (*event)->name, sentences);
    }
    plan_list_common_misses(last, sentences);
    plan_list_late_notes(last, sentences);
}
