#include "views/report.h"

#include "base/clock.h"
#include "views/printer.h"
#include "views/report_summary.h"
#include "views/report_tables.h"
#include "views/text.h"

#include <inttypes.h>
#include <time.h>

struct report {
    struct printer printer;
    struct report_options options;
    struct aggregate aggregate;
    struct tree tree;
    struct slowest slowest;
    uint64_t start_ns, from_ns, to_ns; // of the first interval, and of the latest
};

// The plain report has its own open and close, which are simple enough to save no registers.
static void plain_open(struct observer *observer, struct thread *thread, struct call *call,
                       const struct event *entry)
{
    profile_open(&((struct report *)observer)->aggregate.profile, thread, call, entry);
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
    profile_open(&report->aggregate.profile, thread, call, entry);
}

static void report_close(struct observer *observer, struct thread *thread, struct call *call,
                         const struct ending *ending)
{
    struct report *report = (struct report *)observer;
    if (report->options.has_tree)
        tree_close(&report->tree, call, ending);
    if (report->options.slowest)
        slowest_close(&report->slowest, observer->registry, thread, call, ending);
    aggregate_close(&report->aggregate, observer->registry, thread, call, ending);
}

static void report_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    aggregate_note(&((struct report *)observer)->aggregate, observer->registry, thread, event);
}

static void report_tally(struct observer *observer, const struct tally *tally,
                         const struct event *entry, const struct event *back)
{
    aggregate_tally(&((struct report *)observer)->aggregate, observer->registry, tally, entry,
                    back);
}

static void report_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                        uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct report *)observer)->aggregate.profile.lost += count;
}

static void report_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                             uint64_t count)
{
    report_lose(observer, thread, time_ns, count);
    ((struct report *)observer)->aggregate.profile.overwritten += count;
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
    return (struct table){.output = output,
                          .format = report->options.format,
                          .lacks_heading = report->options.format == TABLE_CSV &&
                                           report->from_ns != report->start_ns};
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
    struct row_table part = {rows->items, rows->count, key, report->from_ns, report->to_ns};
    if (format == TABLE_CSV || (format == TABLE_JSON && key)) {
        struct table table = start_table(report, key, is_first);
        report_table_of_rows(&table, &report->options, &part);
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
        part.items = start < end ? rows->items + start : NULL;
        part.count = end - start;
        report_table_of_rows(&table, &report->options, &part);
    }
}

static void write_tables(struct report *report)
{
    const struct report_options *options = &report->options;
    struct aggregate *aggregate = &report->aggregate;
    bool is_first = true, has_groups = options->rows->grouping.keys.count;
    // A session can't be asked again, so it shows what it has.
    if (options->is_live && options->format == TABLE_TEXT)
        has_groups = aggregate->groups.rows.count;
    profile_sort(&aggregate->profile.rows, options->rows->order);
    if (options->format == TABLE_JSON || !(options->has_tree || has_groups || options->slowest))
        write_rows(report, &aggregate->profile.rows, NULL, &is_first);
    if (has_groups) {
        profile_sort(&aggregate->groups.rows, options->rows->order);
        write_rows(report, &aggregate->groups.rows, "groups", &is_first);
    }
    if (options->other_calls)
        *options->other_calls += groups_count_other_calls(&aggregate->groups);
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

static struct report_summary summarize(const struct report *report)
{
    return (struct report_summary){&report->options, &report->aggregate,
                                   report->printer.observer.registry, report->tree.merged_calls};
}

// The time of day at its end is there to match a log.
static void write_interval_heading(struct report *report)
{
    struct strbuf *out = &report->printer.output.text;
    time_t now = time(NULL);
    struct tm parts;
    char clock[sizeof "23:59:59"];
    strftime(clock, sizeof clock, "%T", localtime_r(&now, &parts));
    uint64_t calls = 0, lost = report->aggregate.profile.lost;
    vec_each (row, &report->aggregate.profile.rows)
        calls += (*row)->calls;
    strbuf_format(out, "%s%s, %.1f s to %.1f s: %s call%s",
                  report->from_ns == report->start_ns ? "" : "\n", clock,
                  (double)(report->from_ns - report->start_ns) / NS_PER_S,
                  (double)(report->to_ns - report->start_ns) / NS_PER_S, text_count(calls).bytes,
                  plural_s(calls));
    if (lost)
        strbuf_format(out, ", %s event%s lost", text_count(lost).bytes, plural_s(lost));
    strbuf_add_char(out, '\n');
}

static struct error *report_end_interval(struct observer *observer, const struct interval *interval)
{
    struct report *report = (struct report *)observer;
    struct output *output = &report->printer.output;
    report->start_ns = report->start_ns ? report->start_ns : interval->from_ns;
    report->from_ns = report->options.has_intervals ? interval->from_ns : report->start_ns;
    report->to_ns = interval->to_ns;
    if (!report->options.has_intervals)
        return NULL;
    if (report->options.format == TABLE_TEXT)
        write_interval_heading(report);
    write_tables(report);
    if (report->options.format == TABLE_JSON) {
        strbuf_format(&output->text, ", \"from_ns\": %" PRIu64 ", \"to_ns\": %" PRIu64,
                      report->from_ns, report->to_ns);
        struct report_summary summary = summarize(report);
        report_summary_write_json(&summary, output);
    }
    aggregate_reset(&report->aggregate);
    return output_flush(output);
}

static struct error *report_finish(struct observer *observer)
{
    struct report *report = (struct report *)observer;
    const struct report_options *options = &report->options;
    if (!options->is_live)
        TRY(aggregate_check(&report->aggregate));
    // A session that has entered no process has had no interval, and says why itself.
    if (options->has_intervals ||
        (options->is_live && !report->start_ns && options->format == TABLE_TEXT))
        return printer_finish(observer);
    write_tables(report);
    struct report_summary summary = summarize(report);
    if (options->format == TABLE_JSON)
        report_summary_write_json(&summary, &report->printer.output);
    else if (options->format == TABLE_TEXT)
        report_summary_write_text(&summary, &report->printer.output);
    return printer_finish(observer);
}

static void report_free(struct observer *observer)
{
    struct report *report = (struct report *)observer;
    aggregate_fini(&report->aggregate);
    tree_fini(&report->tree);
    slowest_fini(&report->slowest);
    printer_free(observer);
}

struct observer *report_new(struct output *output, const struct report_options *options)
{
    static const struct observer_ops full = {report_open,
                                             report_close,
                                             report_note,
                                             report_lose,
                                             report_tally,
                                             report_end_interval,
                                             .overwrite = report_overwrite,
                                             .finish = report_finish,
                                             .free = report_free};
    static const struct observer_ops plain = {plain_open,
                                              plain_close,
                                              report_note,
                                              report_lose,
                                              report_tally,
                                              report_end_interval,
                                              .overwrite = report_overwrite,
                                              .finish = report_finish,
                                              .free = report_free};
    bool wants_arguments = grouping_is_given(&options->rows->grouping) || options->slowest;
    struct report *report =
        printer_new(sizeof *report, wants_arguments || options->has_tree ? &full : &plain, output);
    report->options = *options;
    aggregate_init(&report->aggregate, &options->rows->grouping, options->is_per_thread);
    report->slowest.limit = options->slowest;
    report->printer.observer.wants_arguments = wants_arguments;
    report->printer.observer.lists_untraced = true;
    return &report->printer.observer;
}
