#include "session/status.h"

#include "base/clock.h"
#include "session/agent_requests.h"
#include "session/causes.h"
#include "session/discovery.h"
#include "session/misses.h"

#define STATUS_TIMEOUT_NS (5 * NS_PER_S)

// Says whether all events so far have reached the sink. The processes are served meanwhile, and the
// wait ends when the tracing should.
static bool flush(struct session *session, bool is_snapshot, uint64_t deadline_ns)
{
    uint64_t job = consumer_flush(session->consumer, is_snapshot);
    while (!consumer_has_done(session->consumer, job)) {
        session->signals->run(session->signals, session);
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= deadline_ns || now_ns >= state_end_ns(session) ||
            consumer_is_blocked(session->consumer))
            return false;
        agent_requests_serve(session);
        clock_sleep_ns(NS_PER_MS);
    }
    return true;
}

static void list_events(struct session_status *status, const struct session *session)
{
    vec_each (event, &session->config.rules.events) {
        scoped_strbuf options = {0};
        event_rule_describe(*event, &options);
        struct event_status row = {.name = (*event)->name,
                                   .options = arena_strdup(&status->arena, strbuf_text(&options))};
        misses_list_event(session, *event, &status->arena, &row.misses);
        vec_push(&status->events, row);
    }
}

static void list_processes(struct session_status *status, struct session *session)
{
    scoped_vec struct pids pids = {0};
    state_list_processes(session, &pids);
    vec_each (pid, &pids) {
        struct proc_status process;
        if (error_discard(proc_status(*pid, &process)))
            continue;
        struct process_status row = {
            .pid = *pid, .vpid = process.vpid, .name = arena_strdup(&status->arena, process.name)};
        scoped_vec struct event_rule_list events = {0};
        state_list_events(session, *pid, &events);
        vec_each (event, &events)
            vec_push(&row.events, (*event)->name);
        vec_push(&status->processes, row);
    }
}

void session_status_init(struct session_status *status, struct session *session)
{
    status->is_output_behind = !flush(session, false, clock_now_ns() + STATUS_TIMEOUT_NS);
    list_events(status, session);
    status->contexts = session->config.rules.contexts;
    list_processes(status, session);
    misses_list_skips(session, 0, &status->arena, &status->skips);
    status->arrival_count = session->discovery->arrival_count;
    status->missed_count = session->discovery->missed_count;
    if (session->options.accepts_track_commands) {
        scoped_strbuf text = {0};
        thread_filter_describe(&session->config.thread_filter, &text);
        status->thread_filter = arena_strdup(&status->arena, text.bytes);
    }
    status->has_triggers = session->has_had_triggers;
    status->feeds_lttng = session->options.feeds_lttng;
    status->totals = consumer_totals(session->consumer);
}

void session_status_fini(struct session_status *status)
{
    vec_each (event, &status->events)
        vec_fini(&event->misses);
    vec_fini(&status->events);
    vec_each (process, &status->processes)
        vec_fini(&process->events);
    vec_fini(&status->processes);
    vec_fini(&status->skips);
    arena_fini(&status->arena);
}

size_t session_event_count(const struct session *session)
{
    return session->config.rules.events.count;
}

struct error *session_snapshot(struct session *session, uint64_t *count)
{
    uint64_t before = consumer_totals(session->consumer).events;
    if (!flush(session, true, UINT64_MAX))
        return error_hint(error_new("the session's output has not taken the snapshot yet"),
                          "it is written as soon as that goes on");
    const struct error *failure = consumer_sink_error(session->consumer);
    if (failure)
        return error_new("%s", failure->message);
    *count = consumer_totals(session->consumer).events - before;
    return NULL;
}

struct session_summary session_summarize(struct session *session, struct reporter *reporter)
{
    const struct injector *injector = &session->injector;
    discovery_report(session, reporter);
    struct session_summary summary = {.skipped = &injector->omissions.skipped,
                                      .untraced = &injector->omissions.untraced,
                                      .matched_count = injector->matched_count,
                                      .function_count = injector->function_count,
                                      .site_count = injector->site_count,
                                      .has_triggers = session->has_had_triggers,
                                      .totals = consumer_totals(session->consumer)};
    causes_list(session, &summary.totals, &summary.causes);
    return summary;
}

bool session_met_hosts_fault(const struct session *session)
{
    return session->injector.omissions.untraced.is_hosts_fault;
}
