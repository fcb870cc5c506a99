#include "session/apply.h"

#include "session/attach.h"
#include "session/children.h"
#include "session/discovery.h"
#include "session/dry_run.h"
#include "session/left_out.h"
#include "session/misses.h"
#include "session/threads.h"
#include "session/update.h"

#include <string.h>

enum { MAX_ROUNDS = 8 };

// A batch of commands on its way into force.
struct change {
    struct session_config config; // the new one, and once that is in force the old
    struct identities new_processes;
    struct identities family; // for --children
    struct strings enabled;   // the names of the new events
    bool changes_probes, adds_contexts, adds_scopes, adds_triggers, changes_threads;
};

static void change_fini(struct change *change)
{
    event_rules_fini(&change->config.rules);
    thread_filter_fini(&change->config.thread_filter);
    vec_fini(&change->new_processes);
    vec_fini(&change->family);
    vec_fini(&change->enabled);
}

static bool is_among(const struct identities *processes, pid_t pid)
{
    vec_each (process, processes)
        if (process->pid == pid)
            return true;
    return false;
}

static struct error *add_new_processes(const struct session *session,
                                       const struct session_command *command, struct change *change)
{
    vec_each (pid, &command->ids[ID_PID].ids) {
        struct identity process = identity_of_process(*pid);
        struct proc_status status;
        if (command->verb != COMMAND_ATTACH && !error_discard(proc_status(*pid, &status)) &&
            status.pid != *pid)
            return error_hint(
                error_new("%d is a thread of process %d, not a process", *pid, status.pid),
                "use --pid %d, and 'graft track --tid %d'", status.pid, *pid);
        if ((!session->has_started && is_among(&session->first_processes, *pid)) ||
            state_find_pool(session, *pid))
            continue;
        TRY(attach_check(*pid));
        vec_push(&change->new_processes, process);
    }
    children_list(command, &change->family);
    return NULL;
}

static struct error *check_tids(const struct session_command *command,
                                const struct identities *family)
{
    const struct pids *pids = &command->ids[ID_PID].ids;
    vec_each (tid, &command->ids[ID_TID].ids) {
        bool is_found = !pids->count;
        vec_each (pid, pids)
            is_found |= proc_thread_exists(*pid, *tid);
        vec_each (member, family)
            is_found |= proc_thread_exists(member->pid, *tid);
        if (!is_found)
            return error_hint(error_new("%d is not a thread of the traced process", *tid),
                              "'ls /proc/%d/task' lists its threads", pids->items[0]);
    }
    return NULL;
}

// Making the plan finds the mistakes in the request's own form, and most sessions need no other.
static struct error *draft_trace(struct session *session, const struct session_command *command,
                                 struct event_rules *rules)
{
    TRY(event_rules_trace(rules, &command->request));
    struct object_probes *probes;
    return plan_cache_get(&session->plans, &session->injector, rules, &rules->events, 0, &probes);
}

static struct error *draft_attach(struct session *session, const struct session_command *command,
                                  struct change *change)
{
    TRY(check_tids(command, &change->family));
    // A later `track` for one of these then narrows the session, and does not add the process.
    vec_each (process, &change->new_processes)
        vec_push(&session->first_processes, *process);
    change->new_processes.count = 0;
    thread_filter_choose(&change->config.thread_filter, command, &session->has_met_thread_name);
    session->injector.hooks_names = command->thread_names.count;
    session->filters_threads |= command->ids[ID_TID].ids.count || command->thread_names.count;
    change->changes_threads = true;
    if (!process_choice_is_given(&command->processes))
        return NULL;
    TRY(process_filter_new(&(struct pids){0}, &command->processes, &session->command_line_filter));
    return command->processes.paths.count
               ? dry_run_events(&change->config.rules, session->command_line_filter)
               : NULL;
}

static struct error *draft(struct session *session, const struct session_command *command,
                           struct change *change)
{
    struct event_rules *rules = &change->config.rules;
    size_t known = change->new_processes.count;
    if (request_count_triggers(&command->request)) {
        if (session->options.geometry.on_full != ON_FULL_OVERWRITE)
            return error_hint(
                error_usage("--snapshot-on needs a flight recorder, and this session has none"),
                "start it as 'graft record --session NAME --on-full overwrite'");
        change->adds_triggers = true;
    }
    if (command->verb != COMMAND_UNTRACK)
        TRY(add_new_processes(session, command, change));
    switch (command->verb) {
    case COMMAND_TRACE:
        return draft_trace(session, command, rules);
    case COMMAND_ATTACH:
        return draft_attach(session, command, change);
    case COMMAND_ENABLE_EVENT:
        change->changes_probes = true;
        TRY(event_rules_enable(rules, command));
        vec_push(&change->enabled, command->events.items[0]);
        change->adds_scopes |= request_has_scopes(&command->request);
        return dry_run_event(rules, *vec_last(&rules->events));
    case COMMAND_DISABLE_EVENT:
        change->changes_probes = true;
        return event_rules_disable(rules, command);
    case COMMAND_ADD_CONTEXT:
        change->changes_probes = change->adds_contexts = true;
        TRY(event_rules_add_context(rules, command));
        vec_each (event, &rules->events)
            TRY(dry_run_event(rules, *event));
        return dry_run_event(rules, NULL);
    case COMMAND_TRACK:
    case COMMAND_UNTRACK:
        change->changes_threads = true;
        session->may_change_threads = session->filters_threads = session->has_tracked = true;
        return thread_filter_apply(&change->config.thread_filter, command,
                                   change->new_processes.count - known ==
                                       command->ids[ID_PID].ids.count);
    case COMMAND_RUN:
        identities_forget_dead(&session->before_exec);
        vec_each (pid, &command->ids[ID_PID].ids)
            identities_put(&session->before_exec, identity_of_program(*pid));
        return NULL;
    default:
        return NULL;
    }
}

static void swap_config(struct session *session, struct change *change)
{
    struct session_config other = session->config;
    session->config = change->config;
    change->config = other;
    discovery_configure(session);
    if (change->changes_threads)
        consumer_set_thread_filter(session->consumer,
                                   thread_filter_freeze(&session->config.thread_filter));
}

// Plans for every process before any is touched. The mistakes of other events are not this
// change's.
static struct error *try_plans(struct session *session, const struct change *change)
{
    scoped_vec struct pids pids = {0};
    state_list_processes(session, &pids);
    vec_each (process, &change->new_processes)
        vec_push(&pids, process->pid);
    vec_each (member, &change->family)
        vec_push(&pids, member->pid);
    scoped_map plans = {0};
    vec_each (pid, &pids) {
        struct plan *plan = NULL;
        TRY(update_try_plan(session, *pid, &plan));
        if (plan)
            map_put(&plans, (uintptr_t)plan, plan);
    }
    map_each (entry, &plans) {
        vec_each (name, &change->enabled)
            TRY(plan_check_event(entry->value, *name));
        if (change->adds_contexts)
            TRY(plan_check_contexts(entry->value));
    }
    map_each (entry, &plans)
        if (!error_discard(plan_check(entry->value)))
            plan_list_late_notes(entry->value, &session->injector.notes);
    return NULL;
}

// A child that is forked meanwhile has its parent's old probes, and is found in the next round.
static struct error *update_all(struct session *session, struct reporter *reporter)
{
    scoped_map done = {0};
    scoped_vec struct pids pids = {0};
    struct error *first = NULL;
    for (size_t round = 0, known = SIZE_MAX; round < MAX_ROUNDS && done.count != known; round++) {
        known = done.count;
        state_list_processes(session, &pids);
        vec_each (pid, &pids) {
            if (map_get(&done, (uint64_t)*pid))
                continue;
            map_put(&done, (uint64_t)*pid, session);
            struct error *error = update_process(session, reporter, *pid);
            if (first)
                error_free(error);
            else
                first = error;
        }
    }
    return first;
}

static struct error *enforce(struct session *session, struct reporter *reporter,
                             struct change *change)
{
    if (change->changes_probes)
        TRY(try_plans(session, change));
    if (change->adds_scopes && session->injector.pools.count)
        state_note_late_scopes(session);
    vec_each (process, &change->new_processes)
        TRY(attach_process(session, reporter, *process));
    TRY(children_enter(session, reporter, &change->family));
    if (!change->changes_probes)
        return NULL;
    TRY(update_all(session, reporter));
    return discovery_look(session, reporter);
}

static void say_misses(struct session *session, struct reporter *reporter,
                       const struct change *change, size_t known_skips)
{
    misses_say(session, reporter, &change->enabled, known_skips);
    vec_each (event, &session->config.rules.events)
        vec_each (name, &change->enabled)
            if ((*event)->process_filter && strcmp(*name, (*event)->name) == 0)
                left_out_survey(session, reporter, (*event)->process_filter);
}

static struct error *commit(struct session *session, struct reporter *reporter,
                            struct change *change)
{
    swap_config(session, change);
    if (!session->has_started) {
        vec_each (process, &change->new_processes)
            vec_push(&session->first_processes, *process);
        vec_each (member, &change->family)
            vec_push(&session->first_family, *member);
        return NULL;
    }
    size_t known_skips = session->injector.omissions.skipped.count;
    struct error *error = enforce(session, reporter, change);
    if (error) {
        swap_config(session, change);
        reporter_warn(reporter, update_all(session, reporter));
    }
    // A plan with fewer events has nothing new to say, but may say it in other words.
    if (error || (change->changes_probes && !change->enabled.count && !change->adds_contexts &&
                  !change->new_processes.count))
        session->injector.notes.count = 0;
    if (change->changes_threads)
        threads_review(session);
    state_say_notes(session, reporter);
    if (!error)
        say_misses(session, reporter, change, known_skips);
    return error;
}

struct error *session_apply(struct session *session, struct reporter *reporter,
                            const struct session_commands *commands)
{
    state_say_notes(session, session->options.reporter); // they are not about these commands
    __attribute__((cleanup(change_fini))) struct change change = {0};
    event_rules_copy(&change.config.rules, &session->config.rules);
    thread_filter_copy(&change.config.thread_filter, &session->config.thread_filter);
    vec_each (command, commands)
        TRY(session_command_blame(command, draft(session, command, &change)));
    TRY(commit(session, reporter, &change));
    session->has_had_triggers |= change.adds_triggers;
    return NULL;
}
