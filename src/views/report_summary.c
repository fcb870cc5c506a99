#include "views/report_summary.h"

#include "views/overhead.h"
#include "views/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_OMISSION_LINES = 5 };

static uint64_t mean_event_ns(const struct overhead *overhead, const struct registry *registry)
{
    return overhead->events ? (overhead->events_ns + overhead->events / 2) / overhead->events
                            : registry->event_cost_ns;
}

void report_summary_write_json(const struct report_summary *summary, struct output *output)
{
    struct strbuf *out = &output->text;
    const struct registry *registry = summary->registry;
    const struct profile *profile = &summary->aggregate->profile;
    strbuf_format(out, ", \"events_overwritten\": %" PRIu64, profile->overwritten);
    strbuf_format(out, ", \"events_lost\": %" PRIu64 ", \"overhead\": ", profile->lost);
    // Counters do not tell how much of the cost lies within calls.
    if (!registry->event_cost_ns || summary->options->is_live) {
        strbuf_add(out, "null}\n");
        return;
    }
    struct overhead overhead = overhead_estimate(profile, registry);
    strbuf_format(out, "{\"event_ns\": %" PRIu64 ", \"total_ns\": %" PRIu64 ", \"share\": %.4f, ",
                  mean_event_ns(&overhead, registry), overhead.inside_ns,
                  overhead_share(&overhead));
    strbuf_format(out,
                  "\"recording_ns\": %" PRIu64 ", \"waiting_ns\": %" PRIu64
                  ", \"rejecting_ns\": %" PRIu64 ", ",
                  overhead.events_ns, registry->wait_cost_ns, registry->unkept_cost_ns);
    strbuf_format(out, "\"has_filters\": %s, \"exclude\": [",
                  registry->has_filters ? "true" : "false");
    scoped_vec struct strings advice = {0};
    overhead_advise(profile, registry, &advice);
    vec_each (name, &advice) {
        strbuf_add(out, name == advice.items ? "" : ", ");
        text_add_json(out, *name);
    }
    strbuf_add(out, "]}}\n");
}

// As a word for a shell, since the line is there to be pasted.
static void add_shell_word(struct strbuf *out, const char *word)
{
    scoped_strbuf plain = {0};
    text_add(&plain, word, TEXT_PLAIN);
    bool needs_quotes = false;
    for (const char *at = word; *at; at++)
        needs_quotes |= !isalnum((unsigned char)*at) && !strchr("_:.", *at);
    strbuf_add(out, needs_quotes ? "'" : "");
    for (const char *at = strbuf_text(&plain); *at; at++)
        strbuf_add(out, *at == '\'' ? "'\\''" : (char[]){*at, 0});
    strbuf_add(out, needs_quotes ? "'" : "");
}

static void write_omission(struct strbuf *out, const char *what, const char *reason)
{
    strbuf_add(out, "Not traced: ");
    text_add(out, what, TEXT_PLAIN);
    strbuf_add(out, ": ");
    text_add(out, reason, TEXT_PLAIN);
    strbuf_add_char(out, '\n');
}

static void write_omissions(struct strbuf *out, const struct registry *registry)
{
    size_t written = 0, count = registry->untraced.count + registry->skipped.count;
    for (size_t i = 0; i < registry->untraced.count && i < MAX_OMISSION_LINES; i++, written++) {
        const struct untraced *untraced = &registry->untraced.items[i];
        scoped_free char *what = xformat("%s (process %d)", untraced->object, untraced->pid);
        write_omission(out, what, untraced->reason);
    }
    for (size_t i = 0; i < registry->skipped.count && i < MAX_OMISSION_LINES; i++, written++)
        write_omission(out, registry->skipped.items[i].function, registry->skipped.items[i].reason);
    if (count > written)
        strbuf_format(out, "Not traced: %s more, which --json lists\n",
                      text_count(count - written).bytes);
}

static bool leaves_some(const struct profile *profile, const struct strings *excluded)
{
    vec_each (row, &profile->rows) {
        bool is_excluded = false;
        vec_each (name, excluded)
            is_excluded |= strcmp(*name, (*row)->traced->subject->name) == 0;
        if (!is_excluded)
            return true;
    }
    return false;
}

static void write_overhead(struct strbuf *out, const struct report_summary *summary)
{
    const struct registry *registry = summary->registry;
    const struct profile *profile = &summary->aggregate->profile;
    struct overhead overhead = overhead_estimate(profile, registry);
    if (overhead.events) {
        strbuf_format(out, "Tracing overhead is about %s, at %s an event",
                      text_duration(overhead.events_ns).bytes,
                      text_duration(mean_event_ns(&overhead, registry)).bytes);
        if (overhead.traced_ns && !summary->options->is_live)
            strbuf_format(out, "; %s of it is in traced calls, %.*f%% of their time",
                          text_duration(overhead.inside_ns).bytes, overhead_share(&overhead) < 0.1,
                          100 * overhead_share(&overhead));
        strbuf_add(out, ".\n");
    }
    if (registry->wait_cost_ns)
        strbuf_format(out, "Threads also waited %s for graft to empty their buffers.\n",
                      text_duration(registry->wait_cost_ns).bytes);
    if (registry->unkept_cost_ns)
        strbuf_format(out, "Calls that filters rejected cost at least another %s.\n",
                      text_duration(registry->unkept_cost_ns).bytes);
    else if (registry->has_filters && (overhead.events || !summary->options->is_live))
        strbuf_add(out, "The cost of calls that filters rejected is not counted.\n");
    scoped_vec struct strings advice = {0};
    overhead_advise(profile, registry, &advice);
    if (advice.count && leaves_some(profile, &advice)) {
        strbuf_add(out, "To lower the overhead, exclude these tiny, hot functions:");
        vec_each (name, &advice) {
            strbuf_add(out, " -x ");
            add_shell_word(out, *name);
        }
        strbuf_add_char(out, '\n');
    }
}

static void write_totals(const struct report_summary *summary, struct output *output)
{
    struct strbuf *out = &output->text;
    const struct profile *profile = &summary->aggregate->profile;
    uint64_t lost = profile->lost - profile->overwritten, calls = 0;
    vec_each (row, &profile->rows)
        calls += (*row)->traced->kind == EVENT_ENTRY ? (*row)->calls : 0;
    strbuf_format(out, "%s call%s, ", text_count(calls).bytes, calls == 1 ? "" : "s");
    output_color(output, out, lost ? COLOR_ALERT : COLOR_NONE);
    strbuf_format(out, "%s event%s lost", text_count(lost).bytes, lost == 1 ? "" : "s");
    output_color(output, out, COLOR_NONE);
    if (profile->overwritten)
        strbuf_format(out, ", %s overwritten", text_count(profile->overwritten).bytes);
    size_t untraced = summary->registry->untraced.count;
    output_color(output, out, untraced ? COLOR_ALERT : COLOR_NONE);
    if (untraced)
        strbuf_format(out, ", %s untraced", text_count(untraced).bytes);
    output_color(output, out, COLOR_NONE);
    strbuf_add(out, ".\n");
}

void report_summary_write_text(const struct report_summary *summary, struct output *output)
{
    struct strbuf *out = &output->text;
    strbuf_add(out, summary->aggregate->profile.rows.count ? "\n" : "");
    if (!summary->options->is_on_stderr)
        write_totals(summary, output);
    if (!summary->options->only_counts)
        write_overhead(out, summary);
    if (summary->options->is_on_stderr)
        return;
    if (summary->merged_calls)
        strbuf_format(out, "%s calls beyond the tree's limits count as their callers' own time.\n",
                      text_count(summary->merged_calls).bytes);
    uint64_t other_calls = groups_count_other_calls(&summary->aggregate->groups);
    if (other_calls)
        strbuf_format(out, "%s of the calls have keys beyond the limit, and share the row %s.\n",
                      text_count(other_calls).bytes, GROUPS_OTHER_VALUES);
    write_omissions(out, summary->registry);
}
