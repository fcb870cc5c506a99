#include "views/report.h"

#include "views/groups.h"
#include "views/overhead.h"
#include "views/printer.h"
#include "views/report_tables.h"
#include "views/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_OMISSION_LINES = 5 };

struct report {
    struct printer printer;
    struct report_options options;
    struct profile profile;
    struct tree tree;
    struct groups groups;
    struct slowest slowest;
};

struct summary {
    uint64_t calls;
    struct overhead overhead;
    struct strings advice; // the functions to exclude
};

// The plain report has its own open and close, which are simple enough to save no registers.
static void plain_open(struct observer *observer, struct thread *thread, struct call *call,
                       const struct event *entry)
{
    profile_open(&((struct report *)observer)->profile, thread, call, entry);
}

static void plain_close(struct observer *observer, struct thread *thread, struct call *call,
                        const struct ending *ending)
{
    (void)observer, (void)thread;
    profile_close(call, ending);
}

static void report_open(struct observer *observer, struct thread *thread, struct call *call,
                        const struct event *entry)
{
    struct report *report = (struct report *)observer;
    if (report->options.has_tree)
        tree_open(&report->tree, thread, call, entry);
    profile_open(&report->profile, thread, call, entry);
}

static void report_close(struct observer *observer, struct thread *thread, struct call *call,
                         const struct ending *ending)
{
    struct report *report = (struct report *)observer;
    if (report->options.has_tree)
        tree_close(&report->tree, call, ending);
    if (report->options.by)
        groups_close(&report->groups, observer->registry, thread, call, ending);
    if (report->options.slowest)
        slowest_close(&report->slowest, observer->registry, thread, call, ending);
    profile_close(call, ending);
}

static void report_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    struct report *report = (struct report *)observer;
    profile_note(&report->profile, thread, event);
    if (report->options.by)
        groups_note(&report->groups, observer->registry, thread, event);
}

static void report_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                        uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct report *)observer)->profile.lost += count;
}

static struct summary summarize(struct report *report)
{
    const struct registry *registry = report->printer.observer.registry;
    struct summary summary = {.overhead = overhead_estimate(&report->profile, registry)};
    vec_each (row, &report->profile.rows)
        summary.calls += (*row)->traced->kind == EVENT_ENTRY ? (*row)->calls : 0;
    overhead_advise(&report->profile, registry, &summary.advice);
    return summary;
}

static uint64_t mean_event_ns(const struct overhead *overhead, const struct registry *registry)
{
    return overhead->events ? (overhead->events_ns + overhead->events / 2) / overhead->events
                            : registry->event_cost_ns;
}

// Starts a table: in JSON as the value of `key`, in text after a blank line if it is not the first.
static struct table start_table(struct report *report, const char *key, bool *is_first)
{
    struct output *output = &report->printer.output;
    if (report->options.format == TABLE_JSON)
        strbuf_format(&output->text, "%s\"%s\": ", *is_first ? "{" : ", ", key);
    else if (!*is_first)
        strbuf_add_char(&output->text, '\n');
    *is_first = false;
    return (struct table){.output = output, .format = report->options.format};
}

// `rows` is sorted. Text has a table for each kind that occurs; so has JSON, unless given a `key`.
static void write_rows(struct report *report, const struct profile_rows *rows, const char *key,
                       bool *is_first)
{
    static const char *const keys[] = {[EVENT_ENTRY] = "functions",
                                       [EVENT_PROBE] = "probes",
                                       [EVENT_SYSCALL] = "syscalls",
                                       [EVENT_OFF_CPU] = "off_cpu"};
    enum table_format format = report->options.format;
    if (format == TABLE_CSV || (format == TABLE_JSON && key)) {
        struct table table = start_table(report, key, is_first);
        report_table_of_rows(&table, &report->options, rows->items, rows->count);
        return;
    }
    size_t end = 0;
    for (size_t kind = 0; kind < COUNT_OF(keys); kind++) {
        size_t start = end;
        while (end < rows->count && rows->items[end]->traced->kind == kind)
            end++;
        if (!keys[kind] || (start == end && format == TABLE_TEXT))
            continue;
        struct table table = start_table(report, keys[kind], is_first);
        report_table_of_rows(&table, &report->options, start < end ? rows->items + start : NULL,
                             end - start);
    }
}

static void write_tables(struct report *report)
{
    const struct report_options *options = &report->options;
    bool is_first = true;
    profile_sort(&report->profile.rows, options->order);
    if (options->format == TABLE_JSON || !(options->has_tree || options->by || options->slowest))
        write_rows(report, &report->profile.rows, NULL, &is_first);
    if (options->by) {
        profile_sort(&report->groups.rows, options->order);
        write_rows(report, &report->groups.rows, "groups", &is_first);
    }
    if (options->has_tree) {
        tree_link(&report->tree, TREE_BY_TIME);
        struct table table = start_table(report, "tree", &is_first);
        report_table_of_tree(&table, options, &report->tree);
    }
    if (options->slowest) {
        slowest_trim(&report->slowest);
        struct table table = start_table(report, "slowest", &is_first);
        report_table_of_slowest(&table, &report->slowest, report->printer.observer.first_ns);
    }
    if (options->format == TABLE_JSON) {
        struct table table = start_table(report, "skipped", &is_first);
        report_table_of_skipped(&table, report->printer.observer.registry);
        table = start_table(report, "untraced", &is_first);
        report_table_of_untraced(&table, report->printer.observer.registry);
    }
}

static void write_json_summary(struct report *report, const struct summary *summary)
{
    struct strbuf *out = &report->printer.output.text;
    const struct registry *registry = report->printer.observer.registry;
    const struct overhead *overhead = &summary->overhead;
    strbuf_format(out, ", \"events_lost\": %" PRIu64 ", \"overhead\": ", report->profile.lost);
    if (!registry->event_cost_ns) {
        strbuf_add(out, "null}\n");
        return;
    }
    strbuf_format(out, "{\"event_ns\": %" PRIu64 ", \"total_ns\": %" PRIu64 ", \"share\": %.4f, ",
                  mean_event_ns(overhead, registry), overhead->inside_ns, overhead_share(overhead));
    strbuf_format(out,
                  "\"recording_ns\": %" PRIu64 ", \"waiting_ns\": %" PRIu64
                  ", \"rejecting_ns\": %" PRIu64 ", ",
                  overhead->events_ns, registry->wait_cost_ns, registry->unkept_cost_ns);
    strbuf_format(out, "\"has_filters\": %s, \"exclude\": [",
                  registry->has_filters ? "true" : "false");
    vec_each (name, &summary->advice) {
        strbuf_add(out, name == summary->advice.items ? "" : ", ");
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

static void write_overhead(struct strbuf *out, const struct summary *summary,
                           const struct registry *registry)
{
    const struct overhead *overhead = &summary->overhead;
    if (overhead->events) {
        strbuf_format(out, "Tracing overhead is about %s, at %s an event",
                      text_duration(overhead->events_ns).bytes,
                      text_duration(mean_event_ns(overhead, registry)).bytes);
        if (overhead->traced_ns)
            strbuf_format(out, "; %s of it is in traced calls, %.*f%% of their time",
                          text_duration(overhead->inside_ns).bytes, overhead_share(overhead) < 0.1,
                          100 * overhead_share(overhead));
        strbuf_add(out, ".\n");
    }
    if (registry->wait_cost_ns)
        strbuf_format(out, "Threads also waited %s for graft to empty their buffers.\n",
                      text_duration(registry->wait_cost_ns).bytes);
    if (registry->unkept_cost_ns)
        strbuf_format(out, "Calls that filters rejected cost at least another %s.\n",
                      text_duration(registry->unkept_cost_ns).bytes);
    else if (registry->has_filters)
        strbuf_add(out, "The cost of calls that filters rejected is not counted.\n");
    if (summary->advice.count) {
        strbuf_add(out, "To lower the overhead, exclude these tiny, hot functions:");
        vec_each (name, &summary->advice) {
            strbuf_add(out, " -x ");
            add_shell_word(out, *name);
        }
        strbuf_add_char(out, '\n');
    }
}

static void write_text_summary(struct report *report, const struct summary *summary)
{
    struct output *output = &report->printer.output;
    struct strbuf *out = &output->text;
    uint64_t lost = report->profile.lost;
    strbuf_format(out, "%s%s call%s, ", report->profile.rows.count ? "\n" : "",
                  text_count(summary->calls).bytes, summary->calls == 1 ? "" : "s");
    output_color(output, out, lost ? COLOR_ALERT : COLOR_NONE);
    strbuf_format(out, "%s event%s lost", text_count(lost).bytes, lost == 1 ? "" : "s");
    size_t untraced = report->printer.observer.registry->untraced.count;
    output_color(output, out, untraced ? COLOR_ALERT : COLOR_NONE);
    if (untraced)
        strbuf_format(out, ", %s untraced", text_count(untraced).bytes);
    output_color(output, out, COLOR_NONE);
    strbuf_add(out, ".\n");
    write_overhead(out, summary, report->printer.observer.registry);
    if (report->tree.merged_calls)
        strbuf_format(out, "%s calls beyond the tree's limits count as their callers' own time.\n",
                      text_count(report->tree.merged_calls).bytes);
    write_omissions(out, report->printer.observer.registry);
}

static struct error *report_finish(struct observer *observer)
{
    struct report *report = (struct report *)observer;
    if (report->options.by && !report->groups.rows.count && report->profile.rows.count)
        return error_hint(error_new("no event has a field called '%s'", report->options.by),
                          "'graft show' prints the fields that were recorded");
    struct summary summary = summarize(report);
    write_tables(report);
    if (report->options.format == TABLE_JSON)
        write_json_summary(report, &summary);
    else if (report->options.format == TABLE_TEXT)
        write_text_summary(report, &summary);
    vec_fini(&summary.advice);
    return printer_finish(observer);
}

static void report_free(struct observer *observer)
{
    struct report *report = (struct report *)observer;
    profile_fini(&report->profile);
    tree_fini(&report->tree);
    groups_fini(&report->groups);
    slowest_fini(&report->slowest);
    printer_free(observer);
}

struct observer *report_new(struct output *output, const struct report_options *options)
{
    static const struct observer_ops full = {
        report_open,        report_close, report_note, report_lose, .finish = report_finish,
        .free = report_free};
    static const struct observer_ops plain = {
        plain_open,         plain_close, report_note, report_lose, .finish = report_finish,
        .free = report_free};
    bool is_plain = !options->has_tree && !options->by && !options->slowest;
    struct report *report = printer_new(sizeof *report, is_plain ? &plain : &full, output);
    report->options = *options;
    report->profile.is_per_thread = options->is_per_thread;
    groups_init(&report->groups, options->by);
    report->slowest.limit = options->slowest;
    report->printer.observer.wants_arguments = options->by || options->slowest;
    return &report->printer.observer;
}
