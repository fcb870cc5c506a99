#include "cli/summary.h"

#include "cli/command.h"
#include "cli/triggers.h"
#include "session/session.h"
#include "session/status.h"

#include <inttypes.h>
#include <string.h>

enum { NAMES_PER_REASON = 3 };

struct reason {
    const char *text;
    size_t count;
    struct strbuf names;
};

static void print_skipped(const struct skipped_list *list, const char *destination)
{
    enum { MOST_REASONS = 12 };
    scoped_vec vec(struct reason) reasons = {0};
    scoped_map numbers = {0};
    vec_each (skipped, list) {
        if (!map_get_text(&numbers, skipped->reason)) {
            vec_push(&reasons, (struct reason){.text = skipped->reason});
            map_put_text(&numbers, skipped->reason, (void *)reasons.count);
        }
        struct reason *reason =
            &reasons.items[(uintptr_t)map_get_text(&numbers, skipped->reason) - 1];
        if (reason->count++ < NAMES_PER_REASON)
            strbuf_format(&reason->names, "%s%s", reason->names.length ? ", " : "",
                          skipped->function);
    }
    bool is_abridged = reasons.count > MOST_REASONS;
    vec_each (reason, &reasons) {
        if (reason->count > NAMES_PER_REASON)
            strbuf_format(&reason->names, " and %zu more", reason->count - NAMES_PER_REASON);
        is_abridged |= reason->count > NAMES_PER_REASON;
        if (reason - reasons.items < MOST_REASONS)
            command_say("skipped %s: %s", strbuf_text(&reason->names), reason->text);
        strbuf_fini(&reason->names);
    }
    if (is_abridged)
        command_say("'graft %s' names every skipped function",
                    destination ? "report --json" : "list");
}

static void print_loss_advice(const struct session_options *options,
                              const struct event_totals *totals)
{
    enum on_full on_full = options->geometry.on_full;
    if (totals->kept_unfiltered)
        command_say("%" PRIu64 " long call%s kept before a filter could judge the return",
                    totals->kept_unfiltered, plural_s(totals->kept_unfiltered));
    if (totals->overwritten && on_full == ON_FULL_OVERWRITE)
        command_say("the flight recorder overwrote its oldest events; --num-subbuf keeps more");
    if (totals->removal.is_oversized)
        command_say(
            "the trace exceeds --max-size, as the descriptions of its events take over half "
            "of that; raise it, or trace fewer functions");
    if (totals->lost == totals->unwritten + totals->overwritten)
        return;
    if (options->feeds_lttng)
        command_say("LTTng-UST cannot take events before it is loaded, under a strict seccomp "
                    "filter, or from a raw clone");
    else if (on_full == ON_FULL_OVERWRITE)
        command_say("the threads ran out of buffers or records; lower --num-subbuf or "
                    "--subbuf-size, so that more threads can have theirs");
    else if (on_full == ON_FULL_DROP)
        command_say("the buffers ran full; trace less, raise --num-subbuf, or use --on-full wait");
    else
        command_say("the program stopped waiting for graft, or ran out of buffers or records");
}

// With none of this, "0 events lost" means that nothing is missing.
static void add_omissions(const struct session_summary *summary, struct strbuf *line)
{
    enum { MOST_NAMES = 2 };
    size_t skipped = summary->skipped->count;
    if (skipped)
        strbuf_format(line, ", %zu %s%s skipped", skipped,
                      summary->site_count ? "probe" : "function", plural_s(skipped));
    const struct untraced_list *untraced = summary->untraced;
    size_t count = untraced->count + untraced->unlisted_count;
    if (count)
        strbuf_format(line, ", %zu untraced:", count);
    for (size_t i = 0; i < count && i < MOST_NAMES; i++)
        strbuf_format(line, "%s %s (process %d)", i ? "," : "", untraced->items[i].object,
                      untraced->items[i].pid);
    if (count > MOST_NAMES)
        strbuf_format(line, " and %zu more", count - MOST_NAMES);
}

void summary_print(struct session *session, const struct session_options *options,
                   const char *destination)
{
    struct session_summary summary = session_summarize(session, command_reporter());
    const struct event_totals *totals = &summary.totals;
    vec_each (sentence, &summary.causes)
        command_say("%s", *sentence);
    vec_fini(&summary.causes);
    print_skipped(summary.skipped, options->feeds_lttng ? NULL : destination);

    size_t traced = summary.function_count + summary.site_count;
    size_t matched = summary.matched_count > traced ? summary.matched_count : traced;
    command_say("%zu %s%s matched, %zu traced, %zu skipped", matched,
                summary.site_count ? "probe" : "function", plural_s(matched), traced,
                summary.skipped->count);
    if (summary.has_triggers)
        triggers_summarize(&options->geometry, totals);
    print_loss_advice(options, totals);
    scoped_strbuf line = {0};
    uint64_t lost = totals->lost - totals->overwritten;
    uint64_t overwritten = totals->overwritten + totals->removal.events;
    uint64_t calls = totals->calls - totals->removal.calls;
    uint64_t events = totals->events - totals->removal.events;
    bool has_counts = !options->feeds_lttng;
    if (has_counts)
        strbuf_format(&line, "%" PRIu64 " call%s, ", calls, plural_s(calls));
    if (has_counts && (summary.site_count || kernel_is_wanted(&options->kernel)))
        strbuf_format(&line, "%" PRIu64 " event%s in all, ", events, plural_s(events));
    if (session_outcome(session)->has_given_up_output)
        strbuf_add(&line, "an unknown number of events lost");
    else
        strbuf_format(&line, "%" PRIu64 " event%s lost", lost, plural_s(lost));
    strbuf_add(&line, has_counts ? "" : " on the way to LTTng");
    if (overwritten)
        strbuf_format(&line, ", %" PRIu64 " overwritten", overwritten);
    add_omissions(&summary, &line);
    if (destination)
        strbuf_format(&line, "; the trace is in %s", destination);
    command_say("%s", line.bytes);
}
