#include "session/attach.h"
#include "session/dry_run.h"
#include "session/internal.h"
#include "session/threads.h"

#include <errno.h>
#include <string.h>

enum { MAX_ROUNDS = 8, PLANS_REMEMBERED = 1 << 16 };

// What a batch of commands asks for beyond its configuration.
struct change {
    struct session_config config; // the new one, and once that is in force the old
    struct identities newcomers;
    struct strings enabled; // the names of the new events
    bool has_probes, adds_contexts, has_thread_filter;
};

static void change_fini(struct change *change)
{
    event_rules_fini(&change->config.event_rules);
    thread_filter_fini(&change->config.thread_filter);
    vec_fini(&change->newcomers);
    vec_fini(&change->enabled);
}

void steering_list_events(struct steering *steering, pid_t pid, struct event_rule_list *events)
{
    const struct session *session = steering->session;
    struct identity program = identity_of_program(pid);
    if (identities_cover(&steering->runners, program))
        return;
    const struct pool_reader *pool =
        steering->store.process_filters.count ? attach_find_pool(session, pid) : NULL;
    vec_each (event, &steering->config.event_rules.events)
        if (!(*event)->process_filter ||
            process_filter_includes((*event)->process_filter, program, pool ? pool->first_pid : 0,
                                    session->options.follows_children))
            vec_push(events, *event);
}

void steering_list_members(const struct steering *steering, struct pids *pids)
{
    pids->count = 0;
    if (steering->session->consumer.pools.count)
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
    scoped_vec struct event_rule_list events = {0};
    steering_list_events(steering, pid, &events);
    struct error *error = plan_cache_select(&steering->plan_cache, &steering->config.event_rules,
                                            &events, map_get(&steering->last_plans, (uint64_t)pid));
    if (error) // no probes are better than another process's
        error_free(plan_cache_select(&steering->plan_cache, &steering->config.event_rules,
                                     &(struct event_rule_list){0}, NULL));
    if (steering->last_plans.count == PLANS_REMEMBERED)
        map_fini(&steering->last_plans);
    map_put(&steering->last_plans, (uint64_t)pid, steering->plan_cache.current);
    return error;
}

static bool admits(struct pilot *pilot, struct thread_ids thread, bool is_chosen)
{
    return thread_filter_admits(&((struct steering *)pilot)->config.thread_filter, thread,
                                is_chosen);
}

static void list_process_filters(struct steering *steering)
{
    struct discovery *discovery = &steering->discovery;
    discovery->process_filters.count = 0;
    if (steering->watched)
        vec_push(&discovery->process_filters, steering->watched);
    vec_each (event, &steering->config.event_rules.events)
        if ((*event)->process_filter &&
            process_choice_is_given(&(*event)->process_filter->matcher.choice))
            vec_push(&discovery->process_filters, (*event)->process_filter);
    bool *watches_loads = &steering->session->injector.watches_loads;
    vec_each (process_filter, &discovery->process_filters)
        vec_each (file, &(*process_filter)->matcher.files)
            *watches_loads |= file->kind == FILE_LIBRARY;
}

static struct error *start(struct pilot *pilot)
{
    struct steering *steering = (struct steering *)pilot;
    steering->has_started = true;
    vec_each (process, &steering->awaited)
        TRY(attach_process(steering->session, *process));
    return discovery_look(&steering->discovery);
}

struct steering *steering_new(struct session *session)
{
    struct steering *steering = xcalloc(1, sizeof *steering);
    steering->pilot = (struct pilot){start, choose_plan, admits};
    steering->session = session;
    steering->store.base = session->options.request;
    event_rules_init(&steering->config.event_rules, &steering->store);
    steering->config.thread_filter.has_start_options =
        session->options.threads.tids.count || session->options.threads.names.count;
    plan_cache_init(&steering->plan_cache, &session->injector, &steering->config.event_rules);
    discovery_init(&steering->discovery, session);
    session->pilot = &steering->pilot;
    return steering;
}

void steering_free(struct steering *steering)
{
    discovery_fini(&steering->discovery);
    identities_fini(&steering->runners);
    vec_fini(&steering->awaited);
    if (steering->watched)
        process_filter_free(steering->watched);
    map_fini(&steering->last_plans);
    map_fini(&steering->heard);
    plan_cache_fini(&steering->plan_cache);
    event_rules_fini(&steering->config.event_rules);
    thread_filter_fini(&steering->config.thread_filter);
    event_rule_store_fini(&steering->store);
    free(steering);
}

struct error *steering_watch(struct steering *steering, const struct process_choice *choice)
{
    TRY(process_filter_new(&(struct pids){0}, choice, &steering->watched));
    list_process_filters(steering);
    return choice->paths.count ? dry_run_request(steering->store.base, steering->watched) : NULL;
}

static struct error *add_newcomers(const struct steering *steering,
                                   const struct session_command *command, struct change *change)
{
    vec_each (pid, &command->ids[ID_PID].ids) {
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

static struct error *draft(struct steering *steering, const struct session_command *command,
                           struct change *change)
{
    struct event_rules *event_rules = &change->config.event_rules;
    size_t known = change->newcomers.count;
    if (command->verb != COMMAND_UNTRACK)
        TRY(add_newcomers(steering, command, change));
    switch (command->verb) {
    case COMMAND_ENABLE_EVENT:
        change->has_probes = true;
        TRY(event_rules_enable(event_rules, command));
        vec_push(&change->enabled, command->events.items[0]);
        return dry_run_event(event_rules, *vec_last(&event_rules->events));
    case COMMAND_DISABLE_EVENT:
        change->has_probes = true;
        return event_rules_disable(event_rules, command);
    case COMMAND_ADD_CONTEXT:
        change->has_probes = change->adds_contexts = true;
        TRY(event_rules_add_context(event_rules, command));
        vec_each (event, &event_rules->events)
            TRY(dry_run_event(event_rules, *event));
        return dry_run_event(event_rules, NULL);
    case COMMAND_TRACK:
    case COMMAND_UNTRACK:
        change->has_thread_filter = true;
        return thread_filter_apply(&change->config.thread_filter, command,
                                   change->newcomers.count - known ==
                                       command->ids[ID_PID].ids.count);
    case COMMAND_RUN:
        identities_forget_dead(&steering->runners);
        vec_each (pid, &command->ids[ID_PID].ids)
            identities_put(&steering->runners, identity_of_program(*pid));
        return NULL;
    default:
        return NULL;
    }
}

static void swap_config(struct steering *steering, struct change *change)
{
    struct session_config other = steering->config;
    steering->config = change->config;
    change->config = other;
    list_process_filters(steering);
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
        TRY(attach_plan(session, *pid));
        map_put(&plans, (uintptr_t)session->injector.plan, session->injector.plan);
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
            plan_list_late_notes(entry->value, &session->injector.notes);
    return NULL;
}

static struct error *check_plans(struct steering *steering, const struct change *change)
{
    const struct plan *rejected = NULL;
    steering->session->injector.holds_skips = true;
    struct error *error = try_plans(steering, change, &rejected);
    injector_release_skips(&steering->session->injector, rejected);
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
        TRY(discovery_look(&steering->discovery));
    }
    return NULL;
}

static struct error *commit(struct steering *steering, struct change *change)
{
    struct session *session = steering->session;
    swap_config(steering, change);
    if (!steering->has_started) {
        vec_each (process, &change->newcomers)
            vec_push(&steering->awaited, *process);
        return NULL;
    }
    size_t known_skips = session->injector.skipped.count;
    struct error *error = change->has_probes ? check_plans(steering, change) : NULL;
    // A plan with fewer events has nothing new to say, but may say it in other words.
    if (change->has_probes && !change->enabled.count && !change->adds_contexts &&
        !change->newcomers.count)
        session->injector.notes.count = 0;
    error = error ? error : enforce(steering, change);
    if (error) {
        swap_config(steering, change);
        session->injector.notes.count = 0;
        session_warn(session, refresh_members(steering));
    }
    if (change->has_thread_filter)
        threads_review(session);
    session_say_notes(session);
    if (!error)
        status_say_warnings(steering, &change->enabled, known_skips);
    return error;
}

static struct error *snapshot(struct session *session, struct reply *reply)
{
    HOLD_CONSUMER(&session->consumer);
    const struct packetizer *packetizer = &session->consumer.packetizer;
    uint64_t before = packetizer->totals.events;
    consumer_flush(&session->consumer, SWEEP_SNAPSHOT);
    if (packetizer->sink_error)
        return error_new("%s", packetizer->sink_error->message);
    uint64_t count = packetizer->totals.events - before;
    strbuf_format(&reply->output, "Wrote %lu event%s\n", (unsigned long)count,
                  count == 1 ? "" : "s");
    return NULL;
}

static struct error *apply(struct steering *steering, const struct session_commands *commands,
                           struct reply *reply)
{
    __attribute__((cleanup(change_fini))) struct change change = {0};
    event_rules_copy(&change.config.event_rules, &steering->config.event_rules);
    thread_filter_copy(&change.config.thread_filter, &steering->config.thread_filter);
    vec_each (command, commands)
        TRY(session_command_blame(command, draft(steering, command, &change)));
    TRY(commit(steering, &change));
    vec_each (command, commands) {
        if (command->verb == COMMAND_SNAPSHOT)
            TRY(snapshot(steering->session, reply));
        if (command->verb == COMMAND_STATUS)
            status_describe(steering, &reply->output);
    }
    return NULL;
}

struct error *session_apply(void *opaque, const struct session_commands *commands,
                            struct reply *reply)
{
    struct steering *steering = opaque;
    struct session *session = steering->session;
    session_say_notes(session);
    struct map said = session->said;
    session->said = steering->heard;
    session->transcript = &reply->notes;
    struct error *error = apply(steering, commands, reply);
    session->transcript = NULL;
    steering->heard = session->said;
    session->said = said;
    map_each (entry, &steering->heard)
        map_put_text(&session->said, entry->bytes, session);
    return error;
}

size_t steering_event_count(const struct steering *steering)
{
    return steering->config.event_rules.events.count;
}

// Each plan has counted its probes, though most are those of the plan before it.
static void count_probes_once(struct session *session)
{
    scoped_map seen = {0};
    session->function_count = session->site_count = 0;
    vec_each (object, &session->injector.all) {
        for (size_t i = 0; (*object)->is_counted && i < (*object)->sites.count; i++) {
            const struct stub_request *stub = &(*object)->sites.items[i].stub;
            uint64_t key[] = {(uintptr_t)(*object)->image, stub->address, stub->is_mid_function};
            if (!(*object)->sites.items[i].is_probe || map_get_bytes(&seen, key, sizeof key))
                continue;
            map_put_bytes(&seen, key, sizeof key, session);
            *(stub->is_mid_function ? &session->site_count : &session->function_count) += 1;
        }
    }
}

void steering_report(struct steering *steering)
{
    count_probes_once(steering->session);
    discovery_report(&steering->discovery);
}

void steering_list_unmatched(const struct steering *steering, struct strings *sentences)
{
    struct plan *last = steering->session->injector.plan;
    if (steering->plan_cache.by_events.count == 1) {
        plan_list_unmatched(last, sentences);
        return;
    }
    vec_each (event, &steering->config.event_rules.events) {
        struct plan *best = plan_cache_find_best_plan(&steering->plan_cache, *event);
        if (best)
            plan_list_misses(best, (*event)->name, sentences);
    }
    plan_list_common_misses(last, sentences);
    plan_list_late_notes(last, sentences);
}
