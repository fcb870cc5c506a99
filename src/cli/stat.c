#include "cli/command.h"
#include "cli/counting.h"
#include "cli/terminal.h"
#include "views/report.h"

#include <stddef.h>
#include <unistd.h>

struct stat_settings {
    struct counting counting;
    const char *output, *color;
    bool is_json, is_csv;
};

static struct error *set_order(void *settings, const char *value)
{
    return profile_find_order(value, &((struct stat_settings *)settings)->counting.rows.order);
}

static struct error *set_interval(void *settings, const char *value)
{
    return counting_set_interval(&((struct stat_settings *)settings)->counting, value);
}

static struct error *refuse_lttng(void *settings, const char *value)
{
    (void)settings, (void)value;
    return error_hint(error_usage("LTTng takes events, and stat writes none"),
                      "use 'graft record --lttng', and then 'graft report' on its trace");
}

#define AT(field) NULL, offsetof(struct stat_settings, field)

static const struct option_group output_options = {
    "Output",
    (const struct option_row[]){
        {"count", 0, NULL, "Leave the times out, and read no clock", AT(counting.only_counts)},
        {"interval", 0, "TIME", "A table for each interval alone, not one at the end", set_interval,
         0},
        {"sort", 0, "KEY", "total (the default), self, calls, p50, p99, max, sum or name",
         set_order, 0},
        {"output", 'o', "FILE", "Print to a file, or with - to stdout", AT(output)},
        {"json", 0, NULL, "One JSON object; with --interval, one on each line", AT(is_json)},
        {"csv", 0, NULL, "Comma-separated values, with times in nanoseconds", AT(is_csv)},
        {"color", 0, "[WHEN]", "auto, always or never", AT(color)},
        {"session", 0, "NAME", "Let enable-event and its kin change it while it runs, with -s NAME",
         AT(counting.tracing.session_name)},
        {"lttng", 0, "[SESSION]", "", refuse_lttng, 0},
        {0},
    },
};

static struct error *check_untimed(const struct row_options *rows)
{
    if (rows->has_histograms && !rows->grouping.measures[MEASURE_HISTOGRAM].text)
        return error_hint(error_usage("--count times nothing, so --histogram has no durations"),
                          "leave --count out, or name a field: --histogram=FIELD");
    if (rows->order != &profile_orders[BY_CALLS] && rows->order < &profile_orders[BY_SUM])
        return error_hint(error_usage("--count times nothing, so it has no %s", rows->order->name),
                          "sort by calls, sum or name");
    return NULL;
}

static void settings_fini(void *settings)
{
    counting_fini(&((struct stat_settings *)settings)->counting);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    struct stat_settings *settings = opaque;
    struct counting *counting = &settings->counting;
    struct report_options report = {.rows = &counting->rows,
                                    .is_live = true,
                                    .only_counts = counting->only_counts,
                                    .has_intervals = counting->interval_ns,
                                    .is_on_stderr = !settings->output,
                                    .other_calls = &counting->other_calls};
    TRY(rows_choose_format(&counting->rows, settings->is_json, settings->is_csv, &report.format));
    TRY(rows_settle(&counting->rows, &profile_orders[counting->only_counts ? BY_CALLS : BY_TOTAL]));
    if (counting->only_counts)
        TRY(check_untimed(&counting->rows));
    TRY(counting_prepare(counting, operands, status));

    scoped_output output = {.fd = STDERR_FILENO, .name = "the standard error"};
    if (settings->output)
        TRY(output_open(&output, settings->output));
    TRY(terminal_choose_color(settings->color, &output));
    output.has_color &= report.format == TABLE_TEXT;
    return counting_run(counting, report_new(&output, &report), (struct tracing_run){0}, status);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Count and time calls inside the process, and write no events",
    .usage = "[OPTION...] (-- COMMAND... | -p PID | --processname NAME | --path FILE)",
    .examples = "  graft stat -f processCommand -p 1234 --histogram --interval 10s\n"
                "  graft stat -f malloc --field 'bytes=$arg0' --by caller --sum bytes -- ./app\n"
                "  graft stat --count -f 'sqlite3_*' -- sqlite3 :memory: 'select 1'\n",
    .options = (const struct option_use[]){TRACING_OPTIONS(struct counting),
                                           {&row_option_group, offsetof(struct counting, rows)},
                                           {&output_options, 0},
                                           {0}},
    .refused_options = (const char *const[]){"lttng", "snapshot-on", "snapshot-rate", NULL},
    .runs_command = true,
    .settings_size = sizeof(struct stat_settings),
    .settings_fini = settings_fini,
    .run = run,
};
