// What `graft status` prints.
#include "tracer/steering_internal.h"

#include <inttypes.h>
#include <unistd.h>

static void describe_events(const struct roster *roster, struct strbuf *text)
{
    strbuf_add(text, roster->events.count ? "Events:\n" : "Events: none\n");
    vec_each (event, &roster->events) {
        strbuf_format(text, "  %s:", (*event)->name);
        roster_describe(*event, text);
        strbuf_add_char(text, '\n');
    }
    vec_each (context, &roster->contexts)
        strbuf_format(text, "Context of every event: %s\n", *context);
}

static void describe_processes(struct steering *steering, struct strbuf *text)
{
    scoped_vec struct pids pids = {0};
    steering_list_members(steering, &pids);
    strbuf_add(text, pids.count ? "Processes:\n" : "Processes: none\n");
    vec_each (pid, &pids) {
        struct proc_status status;
        if (error_discard(proc_status(*pid, &status)))
            continue;
        strbuf_format(text, "  %d %s", *pid, status.name);
        if (status.vpid != *pid)
            strbuf_format(text, " (vpid %d)", status.vpid);
        scoped_vec struct roster_events events = {0};
        steering_list_events(steering, *pid, &events);
        vec_each (event, &events)
            strbuf_format(text, "%s%s", event == events.items ? ": " : ", ", (*event)->name);
        strbuf_add_char(text, '\n');
    }
}

void status_describe(struct steering *steering, struct strbuf *text)
{
    struct session *session = steering->session;
    strbuf_format(text, "Served by: graft, pid %d\n", getpid());
    describe_events(&steering->course.roster, text);
    describe_processes(steering, text);
    tracking_describe(&steering->course.tracking, text);
    if (!session->options.is_steerable)
        return;
    HOLD_RECORDER(&session->recorder);
    recorder_flush(&session->recorder, SWEEP_ALL);
    const struct tally *tally = &session->recorder.packer.tally;
    strbuf_format(text, "Written: %" PRIu64 " calls, %" PRIu64 " events in all, %" PRIu64 " lost\n",
                  tally->calls, tally->events, tally->lost);
}
