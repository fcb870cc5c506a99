#include "control/status.h"

#include "session/status.h"

#include <inttypes.h>
#include <unistd.h>

static void describe_events(const struct session_status *status, struct strbuf *text)
{
    strbuf_add(text, status->events.count ? "Events:\n" : "Events: none\n");
    vec_each (event, &status->events) {
        strbuf_format(text, "  %s:%s\n", event->name, event->options);
        vec_each (sentence, &event->misses)
            strbuf_format(text, "    %s\n", *sentence);
    }
    vec_each (context, &status->contexts)
        strbuf_format(text, "Context of every event: %s\n", *context);
}

static void describe_processes(const struct session_status *status, struct strbuf *text)
{
    strbuf_add(text, status->processes.count ? "Processes:\n" : "Processes: none\n");
    vec_each (process, &status->processes) {
        strbuf_format(text, "  %d %s", process->pid, process->name);
        if (process->vpid != process->pid)
            strbuf_format(text, " (vpid %d)", process->vpid);
        vec_each (event, &process->events)
            strbuf_format(text, "%s%s", event == process->events.items ? ": " : ", ", *event);
        strbuf_add_char(text, '\n');
    }
}

static void describe_misses(const struct session_status *status, struct strbuf *text)
{
    strbuf_add(text, status->skips.count ? "Not traced:\n" : "");
    vec_each (sentence, &status->skips)
        strbuf_format(text, "  %s\n", *sentence);
    if (status->arrival_count)
        strbuf_format(text, "Processes reached after their start: %zu\n", status->arrival_count);
    if (status->missed_count)
        strbuf_format(text, "Processes that ended before graft was in: %zu\n",
                      status->missed_count);
}

static void describe_totals(const struct session_status *status, struct strbuf *text)
{
    const struct event_totals *totals = &status->totals;
    if (status->feeds_lttng)
        strbuf_format(text, "Events lost on the way to LTTng: %" PRIu64 "\n", totals->lost);
    else
        strbuf_format(text,
                      "Written: %" PRIu64 " call%s, %" PRIu64 " event%s in all, %" PRIu64 " lost\n",
                      totals->calls, plural_s(totals->calls), totals->events,
                      plural_s(totals->events), totals->lost - totals->overwritten);
    uint64_t overwritten = totals->overwritten + totals->removal.events;
    if (overwritten)
        strbuf_format(text, "Overwritten: %" PRIu64 " event%s\n", overwritten,
                      plural_s(overwritten));
    if (status->has_triggers)
        strbuf_format(text, "Snapshots: %" PRIu64 " triggered, %" PRIu64 " suppressed\n",
                      totals->snapshots, totals->suppressed);
    if (!status->feeds_lttng && !totals->events && (totals->filtered || totals->too_quick))
        strbuf_format(text, "Not kept: %" PRIu64 " by a filter, %" PRIu64 " by --slower-than\n",
                      totals->filtered, totals->too_quick);
    if (status->is_output_behind)
        strbuf_add(text, "The output is slow or blocked, so these counts are behind\n");
}

static void describe(struct session *session, struct strbuf *text)
{
    struct session_status status = {0};
    session_status_init(&status, session);
    strbuf_format(text, "Served by: graft, pid %d\n", getpid());
    describe_events(&status, text);
    describe_processes(&status, text);
    describe_misses(&status, text);
    if (status.thread_filter)
        strbuf_add(text, status.thread_filter);
    describe_totals(&status, text);
    session_status_fini(&status);
}

struct error *status_answer(struct session *session, const struct session_commands *commands,
                            struct strbuf *text)
{
    vec_each (command, commands) {
        if (command->verb == COMMAND_STATUS)
            describe(session, text);
        if (command->verb != COMMAND_SNAPSHOT)
            continue;
        uint64_t count;
        TRY(session_snapshot(session, &count));
        strbuf_format(text, "Wrote %" PRIu64 " event%s\n", count, plural_s(count));
    }
    return NULL;
}
