#include "session/status.h"

#include "session/discovery.h"
#include "session/misses.h"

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
    list_events(status, session);
    status->contexts = session->config.rules.contexts;
    list_processes(status, session);
    misses_list_skips(session, 0, &status->arena, &status->skips);
    status->arrival_count = session->discovery->arrival_count;
    status->missed_count = session->discovery->missed_count;
    if (session->options.takes_track) {
        scoped_strbuf text = {0};
        thread_filter_describe(&session->config.thread_filter, &text);
        status->thread_filter = arena_strdup(&status->arena, text.bytes);
    }
    status->feeds_lttng = session->options.feeds_lttng;
    status->is_output_blocked = !consumer_flush(session->consumer, false);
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
    if (!consumer_flush(session->consumer, true))
        return error_hint(
            error_new("the session's output has been blocked for %d s", CONSUMER_BLOCKED_S),
            "the snapshot is written once that ends");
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
                                      .totals = consumer_totals(session->consumer)};
    if (session->process_count)
        misses_list_all(session, &summary.unmatched);
    if (session->config.thread_filter.names.count &&
        !__atomic_load_n(&session->has_met_thread_name, __ATOMIC_RELAXED))
        vec_push(&summary.unmatched, "no thread with an event had a name that --thread-name "
                                     "matches; 'ps -L -o tid,comm PID' lists the names");
    return summary;
}

bool session_met_hosts_fault(const struct session *session)
{
    return session->injector.omissions.untraced.is_hosts_fault;
}
