#include "cli/triggers.h"

#include "base/clock.h"
#include "cli/command.h"
#include "views/text.h"

#include <inttypes.h>

static void add_time_of_day(struct strbuf *text, uint64_t time_ns)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t wall_ns =
        (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec - clock_now_ns() + time_ns;
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)(wall_ns / NS_PER_S)}, &local);
    strbuf_format(text, "%02d:%02d:%02d.%03u", local.tm_hour, local.tm_min, local.tm_sec,
                  (unsigned)(wall_ns % NS_PER_S / NS_PER_MS));
}

void triggers_announce(const struct snapshot_note *note)
{
    scoped_strbuf line = {0};
    add_time_of_day(&line, note->time_ns);
    if (note->function) {
        strbuf_format(&line, ": %s returned", note->function);
        if (note->duration_ns != DURATION_UNKNOWN)
            strbuf_format(&line, " after %s", text_duration(note->duration_ns).bytes);
        strbuf_format(&line, " in thread %d", note->tid);
    } else {
        strbuf_add(&line, ": a thread was cut short as it triggered");
    }
    if (note->filters)
        strbuf_format(&line, ", and met %s", note->filters);
    command_say("snapshot %" PRIu64 " at %s; %" PRIu64 " event%s", note->number, line.bytes,
                note->events, plural_s(note->events));
}

void triggers_summarize(const struct pool_geometry *geometry, const struct event_totals *totals)
{
    scoped_strbuf line = {0};
    if (totals->snapshots)
        strbuf_format(&line, "%" PRIu64 " snapshot%s taken", totals->snapshots,
                      plural_s(totals->snapshots));
    else if (totals->longest_candidate_ns)
        strbuf_format(&line,
                      "no snapshot was triggered: no call met the condition, and the slowest "
                      "took %s",
                      text_duration(totals->longest_candidate_ns).bytes);
    else
        strbuf_add(&line,
                   "no snapshot was triggered: no call that --snapshot-on asks for returned");
    if (totals->suppressed)
        strbuf_format(&line,
                      ", %" PRIu64 " trigger%s suppressed by the limit of %u in %s, which "
                      "--snapshot-rate changes",
                      totals->suppressed, plural_s(totals->suppressed), geometry->most_snapshots,
                      text_duration(geometry->snapshot_period_ns).bytes);
    if (!totals->snapshots && totals->events)
        strbuf_add(&line, "; the events are only the last before the end");
    command_say("%s", line.bytes);
}
