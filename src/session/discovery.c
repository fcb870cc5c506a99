#include "session/discovery.h"

#include "base/clock.h"
#include "process/readiness.h"
#include "session/attach.h"
#include "session/update.h"

#include <stdio.h>

enum { MOST_ARRIVALS = 1000, TIMEOUT_MS = 200, LOADER_TIMEOUT_S = 5 };

enum match_state {
    MATCH_AWAITED,
    MATCH_BARRED, // as by a debugger, which may leave again; this has been said
    MATCH_SETTLED,
};

struct found_process {
    struct identity program;
    uint64_t matching_rules; // stands for the process filters that want it
    enum match_state state;
    uint64_t found_ns;
    char name[16];
};

static uint64_t find_matching_rules(const struct discovery *discovery, pid_t pid)
{
    uint64_t matching_rules = 0;
    vec_each (process_filter, &discovery->process_filters)
        if (process_filter_matches(*process_filter, pid))
            matching_rules += map_hash(process_filter, sizeof(void *));
    return matching_rules;
}

// Its threads are killed, and give up their memory, some time before it becomes a zombie.
static bool has_ended(pid_t pid)
{
    return !proc_is_alive(proc_live_thread(pid), NULL);
}

static bool is_gone(struct identity program)
{
    return !identity_holds(program) || has_ended(program.pid);
}

static void note_arrival(struct session *session, struct reporter *client, struct identity program,
                         const char *name)
{
    struct discovery *discovery = session->discovery;
    struct arrival arrival = {.pid = program.pid, .age_ns = identity_age_ns(program)};
    snprintf(arrival.name, sizeof arrival.name, "%.15s", name);
    if (discovery->arrival_count++ < MOST_ARRIVALS)
        vec_push(&discovery->arrivals, arrival);
    // One that was there before the session, or before a client's event, has made no call since.
    if (session->is_live && !client) {
        scoped(error) error = error_new("its calls before graft found it are missing");
        omissions_note_untraced(&session->injector.omissions, program.pid, name, error);
    }
}

static void note_miss(struct session *session, pid_t pid, const char *name)
{
    scoped(error) error = error_new("it ended before graft was in");
    omissions_note_untraced(&session->injector.omissions, pid, name, error);
    session->discovery->missed_count++;
}

static struct error *enter(struct session *session, struct reporter *client,
                           struct found_process *match)
{
    struct reporter *reporter = client ? client : session->options.reporter;
    pid_t pid = match->program.pid;
    if (state_find_pool(session, pid)) {
        match->state = MATCH_SETTLED;
        return update_process(session, reporter, pid);
    }
    struct error *refusal = attach_check(pid);
    if (refusal && match->state == MATCH_BARRED) {
        error_free(refusal);
        return NULL;
    }
    match->state = refusal ? MATCH_BARRED : MATCH_SETTLED;
    TRY(refusal);
    TRY(attach_process(session, reporter, match->program));
    note_arrival(session, client, match->program, match->name);
    // The program may be the first to show that a place or a filter can't be had. A client hears
    // only of its own events, afterwards.
    struct object_probes *probes;
    if (session->is_live && !client && !error_discard(state_get_plan(session, pid, &probes)))
        reporter_warn_once(reporter, plan_check(probes->plan));
    return NULL;
}

static bool is_ready(const struct found_process *match)
{
    pid_t pid = match->program.pid;
    return !readiness_has_just_forked(match->program) && !readiness_borrows_memory(pid) &&
           (clock_now_ns() - match->found_ns > LOADER_TIMEOUT_S * NS_PER_S ||
            !readiness_is_loading(pid));
}

// Returns the process's match, if there is something to do about it.
static struct found_process *examine(struct discovery *discovery, pid_t pid)
{
    if (!find_matching_rules(discovery, pid))
        return NULL;
    // Asked again, so that the answer is for this very program.
    struct identity program = identity_of_program(pid);
    uint64_t matching_rules = find_matching_rules(discovery, pid);
    if (!matching_rules || !proc_live_thread(pid))
        return NULL;
    struct found_process *match = map_get(&discovery->matches, (uint64_t)pid);
    if (!match)
        map_put(&discovery->matches, (uint64_t)pid, match = xcalloc(1, sizeof *match));
    if (!identity_covers(match->program, program) ||
        (match->matching_rules != matching_rules && match->state != MATCH_BARRED)) {
        *match = (struct found_process){program, matching_rules, MATCH_AWAITED, clock_now_ns(), ""};
        struct proc_status status = {.name = "a process"};
        error_free(proc_status(pid, &status));
        snprintf(match->name, sizeof match->name, "%.15s", status.name);
    }
    return match->state == MATCH_SETTLED ? NULL : match;
}

static void forget_ended(struct discovery *discovery)
{
    scoped_vec struct pids ended = {0};
    map_each (entry, &discovery->matches)
        if (!proc_thread_exists((pid_t)entry->number, (pid_t)entry->number))
            vec_push(&ended, (pid_t)entry->number);
    vec_each (pid, &ended)
        free(map_remove(&discovery->matches, (uint64_t)*pid));
}

// Replaces `pids` with those that it must come back to. Errors in the request end it before the
// probes are live.
static struct error *reach(struct session *session, struct reporter *client, struct pids *pids)
{
    struct discovery *discovery = session->discovery;
    size_t kept = 0;
    vec_each (pid, pids) {
        struct found_process *match = map_get(&discovery->matches, (uint64_t)*pid);
        if (!match) { // it has ended since it was examined
            note_miss(session, *pid, "a process");
            continue;
        }
        if (!is_ready(match)) {
            process_scan_watch(&discovery->scan, *pid);
            pids->items[kept++] = *pid;
            continue;
        }
        scoped(error) error = enter(session, client, match);
        if (error && error->is_usage && !session->is_live)
            return take(error);
        if (error && !is_gone(match->program)) {
            omissions_note_untraced(&session->injector.omissions, *pid, match->name, error);
            reporter_warn(client ? client : session->options.reporter, take(error));
        } else if (error && has_ended(*pid)) {
            note_miss(session, *pid, match->name);
        }
    }
    pids->count = kept;
    return NULL;
}

static void keep_matches(struct discovery *discovery, struct pids *pids)
{
    size_t kept = 0;
    vec_each (pid, pids)
        if (examine(discovery, *pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

static struct error *look_once(struct session *session, struct reporter *client, struct pids *pids)
{
    struct discovery *discovery = session->discovery;
    uint64_t start_ns = clock_thread_ns();
    bool is_round = process_scan_list(&discovery->scan, pids);
    keep_matches(discovery, pids);
    if (is_round)
        forget_ended(discovery);
    discovery->service.interval_ns =
        process_scan_interval(&discovery->scan, is_round, clock_thread_ns() - start_ns);
    return reach(session, client, pids);
}

static void run(struct service *service, struct session *session)
{
    scoped_vec struct pids pids = {0};
    if (((struct discovery *)service)->process_filters.count)
        reporter_warn(session->options.reporter, look_once(session, NULL, &pids));
}

struct discovery *discovery_new(void)
{
    struct discovery *discovery = xcalloc(1, sizeof *discovery);
    discovery->service = (struct service){.fd = -1, .run = run};
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    vec_fini(&discovery->process_filters);
    process_scan_fini(&discovery->scan);
    map_each (entry, &discovery->matches)
        free(entry->value);
    map_fini(&discovery->matches);
    vec_fini(&discovery->arrivals);
    free(discovery);
}

void discovery_configure(struct session *session)
{
    struct discovery *discovery = session->discovery;
    discovery->process_filters.count = 0;
    if (session->command_line_filter)
        vec_push(&discovery->process_filters, session->command_line_filter);
    vec_each (event, &session->config.rules.events) {
        const struct process_filter *filter = (*event)->process_filter;
        if (filter && process_choice_is_given(&filter->matcher.choice))
            vec_push(&discovery->process_filters, filter);
    }
    vec_each (filter, &discovery->process_filters)
        vec_each (file, &(*filter)->matcher.files)
            session->injector.watches_loads |= file->kind == FILE_LIBRARY;
}

struct error *discovery_look(struct session *session, struct reporter *client)
{
    struct discovery *discovery = session->discovery;
    discovery->service.interval_ns = discovery->scan.round_due_ns = 0;
    if (!discovery->process_filters.count)
        return NULL;
    scoped_vec struct pids pids = {0};
    TRY(look_once(session, client, &pids));
    // Whoever started one a moment ago expects it to be traced once graft says so.
    for (int waited_ms = 0; pids.count && waited_ms < TIMEOUT_MS; waited_ms++) {
        clock_sleep_ns(NS_PER_MS);
        keep_matches(discovery, &pids);
        TRY(reach(session, client, &pids));
    }
    return NULL;
}

void discovery_report(const struct session *session, struct reporter *reporter)
{
    const struct discovery *discovery = session->discovery;
    vec_each (arrival, &discovery->arrivals) {
        bool is_soon = arrival->age_ns < NS_PER_S;
        reporter_say(reporter, "reached %s (process %d) %.*f %s after its start", arrival->name,
                     arrival->pid, !is_soon,
                     (double)arrival->age_ns / (is_soon ? NS_PER_MS : NS_PER_S),
                     is_soon ? "ms" : "s");
    }
    if (discovery->arrival_count > discovery->arrivals.count)
        reporter_say(reporter, "reached %zu more processes",
                     discovery->arrival_count - discovery->arrivals.count);
    if (discovery->missed_count)
        reporter_say(reporter, "%zu matching process%s ended before graft was in",
                     discovery->missed_count, discovery->missed_count == 1 ? "" : "es");
}
