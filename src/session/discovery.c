#include "session/discovery.h"

#include "base/clock.h"
#include "process/readiness.h"
#include "session/attach.h"

#include <stdio.h>
#include <unistd.h>

enum { MOST_ARRIVALS = 1000, PATIENCE_MS = 200, LOADER_PATIENCE_S = 5 };

enum match_state {
    MATCH_AWAITED,
    MATCH_BARRED, // as by a debugger, which may leave again; this has been said
    MATCH_SETTLED,
};

struct match {
    struct identity program;
    uint64_t seekers; // stands for the audiences that want it
    enum match_state state;
    uint64_t found_ns;
    char name[16];
};

static uint64_t find_seekers(const struct watcher *watcher, pid_t pid)
{
    uint64_t seekers = 0;
    vec_each (audience, &watcher->audiences)
        if (audience_seeks(*audience, pid))
            seekers += map_hash(audience, sizeof(void *));
    return seekers;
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

static void note_arrival(struct watcher *watcher, struct identity program, const char *name)
{
    struct arrival arrival = {.pid = program.pid, .age_ns = identity_age_ns(program)};
    snprintf(arrival.name, sizeof arrival.name, "%.15s", name);
    if (watcher->arrival_count++ < MOST_ARRIVALS)
        vec_push(&watcher->arrivals, arrival);
    // One that was there before the session, or before a client's event, has made no call since.
    struct session *session = watcher->session;
    if (session->is_live && !session->transcript) {
        scoped(error) error = error_new("its calls before graft found it are missing");
        untraced_note(session, program.pid, name, error);
    }
}

static void note_miss(struct watcher *watcher, pid_t pid, const char *name)
{
    scoped(error) error = error_new("it ended before graft was in");
    untraced_note(watcher->session, pid, name, error);
    watcher->missed_count++;
}

static struct error *enter(struct watcher *watcher, struct match *match)
{
    struct session *session = watcher->session;
    pid_t pid = match->program.pid;
    if (attach_find_pool(session, pid)) {
        match->state = MATCH_SETTLED;
        return attach_refresh(session, pid);
    }
    struct error *refusal = attach_check(pid);
    if (refusal && match->state == MATCH_BARRED) {
        error_free(refusal);
        return NULL;
    }
    match->state = refusal ? MATCH_BARRED : MATCH_SETTLED;
    TRY(refusal);
    TRY(attach_process(session, match->program));
    note_arrival(watcher, match->program, match->name);
    // The program may be the first to show that a place or a filter can't be had. A client hears
    // only of its own events, afterwards.
    if (session->is_live && !session->transcript)
        session_warn_once(session, plan_check(session->inventory.plan));
    return NULL;
}

static bool is_ready(const struct match *match)
{
    pid_t pid = match->program.pid;
    return !readiness_has_just_forked(match->program) && !readiness_borrows_memory(pid) &&
           (clock_now_ns() - match->found_ns > LOADER_PATIENCE_S * NS_PER_S ||
            !readiness_is_loading(pid));
}

// Returns the process's match, if there is something to do about it.
static struct match *examine(struct watcher *watcher, pid_t pid)
{
    if (!find_seekers(watcher, pid))
        return NULL;
    // Asked again, so that the answer is for this very program.
    struct identity program = identity_of_program(pid);
    uint64_t seekers = find_seekers(watcher, pid);
    if (!seekers || !proc_live_thread(pid))
        return NULL;
    struct match *match = map_get(&watcher->matches, (uint64_t)pid);
    if (!match)
        map_put(&watcher->matches, (uint64_t)pid, match = xcalloc(1, sizeof *match));
    if (!identity_covers(match->program, program) ||
        (match->seekers != seekers && match->state != MATCH_BARRED)) {
        *match = (struct match){program, seekers, MATCH_AWAITED, clock_now_ns(), ""};
        struct proc_status status = {.name = "a process"};
        error_free(proc_status(pid, &status));
        snprintf(match->name, sizeof match->name, "%.15s", status.name);
    }
    return match->state == MATCH_SETTLED ? NULL : match;
}

static void forget_ended(struct watcher *watcher)
{
    scoped_vec struct pids ended = {0};
    map_each (entry, &watcher->matches)
        if (!proc_thread_exists((pid_t)entry->number, (pid_t)entry->number))
            vec_push(&ended, (pid_t)entry->number);
    vec_each (pid, &ended)
        free(map_remove(&watcher->matches, (uint64_t)*pid));
}

// Replaces `pids` with those that it must come back to. Errors in the request end it before the
// probes are live.
static struct error *reach(struct watcher *watcher, struct pids *pids)
{
    size_t kept = 0;
    vec_each (pid, pids) {
        struct match *match = map_get(&watcher->matches, (uint64_t)*pid);
        if (!match) { // it has ended since it was examined
            note_miss(watcher, *pid, "a process");
            continue;
        }
        if (!is_ready(match)) {
            lookout_keep_eye_on(&watcher->lookout, *pid);
            pids->items[kept++] = *pid;
            continue;
        }
        scoped(error) error = enter(watcher, match);
        if (error && error->is_usage && !watcher->session->is_live)
            return take(error);
        if (error && !is_gone(match->program)) {
            untraced_note(watcher->session, *pid, match->name, error);
            session_warn(watcher->session, take(error));
        } else if (error && has_ended(*pid)) {
            note_miss(watcher, *pid, match->name);
        }
    }
    pids->count = kept;
    return NULL;
}

static void keep_matches(struct watcher *watcher, struct pids *pids)
{
    size_t kept = 0;
    vec_each (pid, pids)
        if (examine(watcher, *pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

static uint64_t processor_time_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static struct error *look_once(struct watcher *watcher, struct pids *pids)
{
    uint64_t start_ns = processor_time_ns();
    bool is_round = lookout_list(&watcher->lookout, pids);
    keep_matches(watcher, pids);
    if (is_round)
        forget_ended(watcher);
    watcher->service.interval_ns =
        lookout_rest(&watcher->lookout, is_round, processor_time_ns() - start_ns);
    return reach(watcher, pids);
}

static void run(struct service *service)
{
    struct watcher *watcher = (struct watcher *)service;
    scoped_vec struct pids pids = {0};
    if (watcher->audiences.count)
        session_warn(watcher->session, look_once(watcher, &pids));
}

void watcher_init(struct watcher *watcher, struct session *session)
{
    *watcher = (struct watcher){.service = {.fd = -1, .run = run}, .session = session};
    vec_push(&session->services, &watcher->service);
}

void watcher_fini(struct watcher *watcher)
{
    vec_fini(&watcher->audiences);
    lookout_fini(&watcher->lookout);
    map_each (entry, &watcher->matches)
        free(entry->value);
    map_fini(&watcher->matches);
    vec_fini(&watcher->arrivals);
}

struct error *watcher_look(struct watcher *watcher)
{
    watcher->service.interval_ns = watcher->lookout.round_due_ns = 0;
    if (!watcher->audiences.count)
        return NULL;
    scoped_vec struct pids pids = {0};
    TRY(look_once(watcher, &pids));
    // Whoever started one a moment ago expects it to be traced once graft says so.
    for (int waited_ms = 0; pids.count && waited_ms < PATIENCE_MS; waited_ms++) {
        clock_sleep_ns(NS_PER_MS);
        keep_matches(watcher, &pids);
        TRY(reach(watcher, &pids));
    }
    return NULL;
}

void watcher_report(struct watcher *watcher)
{
    struct session *session = watcher->session;
    vec_each (arrival, &watcher->arrivals) {
        bool is_soon = arrival->age_ns < NS_PER_S;
        session_say(session, "reached %s (process %d) %.*f %s after its start", arrival->name,
                    arrival->pid, !is_soon,
                    (double)arrival->age_ns / (is_soon ? NS_PER_MS : NS_PER_S),
                    is_soon ? "ms" : "s");
    }
    if (watcher->arrival_count > watcher->arrivals.count)
        session_say(session, "reached %zu more processes",
                    watcher->arrival_count - watcher->arrivals.count);
    if (watcher->missed_count)
        session_say(session, "%zu matching process%s ended before graft was in",
                    watcher->missed_count, watcher->missed_count == 1 ? "" : "es");
    else if (watcher->audiences.count && !session->process_count)
        session_say(session, "no matching process was traced%s",
                    geteuid() ? "" : "; --uid names those of other users");
}
