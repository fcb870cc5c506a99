#include "cli/rows.h"

static struct error *add_key(void *rows, const char *value)
{
    return grouping_add_key(&((struct row_options *)rows)->grouping, value);
}

static struct error *set_sum(void *rows, const char *value)
{
    return grouping_set_measure(&((struct row_options *)rows)->grouping, MEASURE_SUM, value);
}

static struct error *set_histogram(void *opaque, const char *value)
{
    struct row_options *rows = opaque;
    rows->has_histograms = true;
    return value ? grouping_set_measure(&rows->grouping, MEASURE_HISTOGRAM, value) : NULL;
}

static struct error *set_limit(void *rows, const char *value)
{
    return options_number(value, 1, UINT32_MAX, &((struct row_options *)rows)->limit);
}

const struct option_group row_option_group = {
    "Rows",
    (const struct option_row[]){
        {"by", 0, "KEY",
         "One for each value of a field, return, caller, backtrace, pid or tid; repeat to combine",
         add_key, 0},
        {"sum", 0, "FIELD", "Add up this field's values", set_sum, 0},
        {"histogram", 0, "[FIELD]", "The spread of each row's durations, or of this field's values",
         set_histogram, 0},
        {"limit", 'n', "N", "Only the first N", set_limit, 0},
        {0},
    },
};

struct error *rows_settle(struct row_options *rows, const struct profile_order *usual)
{
    bool has_sum = rows->grouping.measures[MEASURE_SUM].text;
    if (rows->order == &profile_orders[BY_SUM] && !has_sum)
        return error_usage("--sort sum needs --sum FIELD");
    if (!rows->order)
        rows->order = has_sum ? &profile_orders[BY_SUM] : usual;
    return NULL;
}

struct error *rows_choose_format(const struct row_options *rows, bool is_json, bool is_csv,
                                 enum table_format *format)
{
    if (is_json && is_csv)
        return error_usage("choose one of --json and --csv");
    if (is_csv && rows->has_histograms)
        return error_usage("--csv has no room for --histogram; --json has");
    *format = is_json ? TABLE_JSON : is_csv ? TABLE_CSV : TABLE_TEXT;
    return NULL;
}
