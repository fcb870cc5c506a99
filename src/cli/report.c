#include "views/report.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "cli/rows.h"

enum { MAX_SLOWEST = 100000 };

struct report_settings {
    struct reading_settings reading;
    struct row_options rows;
    struct report_options report;
    bool is_json, is_csv;
};

static struct error *set_order(void *context, const char *value)
{
    return profile_find_order(value, &((struct report_settings *)context)->rows.order);
}

static struct error *set_slowest(void *context, const char *value)
{
    return options_number(value, 1, MAX_SLOWEST,
                          &((struct report_settings *)context)->report.slowest);
}

#define AT(field) NULL, offsetof(struct report_settings, field)

static const struct option_group report_options = {
    "Form",
    (const struct option_row[]){
        {"sort", 0, "KEY", "total (the default), self, calls, p50, p99, max, sum or name",
         set_order, 0},
        {"per-thread", 0, NULL, "A row for each function and thread", AT(report.is_per_thread)},
        {"tree", 0, NULL, "A row for each distinct stack", AT(report.has_tree)},
        {"slowest", 0, "N", "The N slowest calls, with their arguments", set_slowest, 0},
        {"json", 0, NULL, "One JSON object", AT(is_json)},
        {"csv", 0, NULL, "Comma-separated values, with times in nanoseconds", AT(is_csv)},
        {0},
    },
};

static struct observer *make_view(struct output *output, const void *context)
{
    return report_new(output, &((const struct report_settings *)context)->report);
}

static void settings_fini(void *settings)
{
    grouping_fini(&((struct report_settings *)settings)->rows.grouping);
    reading_settings_fini(settings);
}

static struct error *run(void *context, const struct operands *operands, int *status)
{
    (void)status;
    struct report_settings *settings = context;
    struct report_options *report = &settings->report;
    int tables =
        report->has_tree + (settings->rows.grouping.keys.count != 0) + (report->slowest != 0);
    TRY(rows_choose_format(&settings->rows, settings->is_json, settings->is_csv, &report->format));
    if (settings->is_csv && tables > 1)
        return error_usage("--csv holds one table: choose one of --tree, --by and --slowest");
    if (report->is_per_thread && tables && !settings->is_json)
        return error_hint(error_usage("--per-thread does not go with --tree, --by or --slowest"),
                          "add --by tid, or select a thread with --tid");

    TRY(rows_settle(&settings->rows, &profile_orders[BY_TOTAL]));
    report->rows = &settings->rows;
    return reading_run(settings, operands,
                       &(struct reading_view){.make = make_view,
                                              .is_for_people = report->format == TABLE_TEXT,
                                              .is_for_tools = settings->is_csv,
                                              .needs_calls = report->format != TABLE_JSON &&
                                                             (report->has_tree || report->slowest),
                                              .tells_untraced = !settings->is_csv});
}

const struct command report_command = {
    .name = "report",
    .summary = "Sum a trace up: calls, time and percentiles for each function",
    .usage = "[OPTION...] [DIR...]",
    .examples = "  graft report --sort self -n 20\n"
                "  graft report -f sqlite3_prepare_v2 --by zSql\n"
                "  graft report --slowest 10\n",
    .options =
        (const struct option_use[]){{&row_option_group, offsetof(struct report_settings, rows)},
                                    {&report_options, 0},
                                    {&selection_options, 0},
                                    {&display_options, 0},
                                    {0}},
    .settings_size = sizeof(struct report_settings),
    .settings_fini = settings_fini,
    .run = run,
};
