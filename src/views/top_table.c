#include "views/top_table.h"

#include "base/utf8.h"
#include "views/text.h"

#include <string.h>

enum { AMPLE_LABEL_WIDTH = 44, LABEL_GAP = 2 };

#define TITLED(title) ((struct column){NULL, title})

static long double key_rate(const struct profile_row *row)
{
    return row->calls_per_s;
}

const struct profile_order top_table_by_rate = {"calls/s", key_rate};

// As they stand. The last is the label.
static const struct top_column {
    const char *title;
    const struct profile_order *order;
    char key; // that sorts by it
    uint8_t width;
    uint8_t turn; // in which it gives way to the label; 0 for never
} columns[] = {
    {"Calls/s", &top_table_by_rate, 'r', TABLE_COUNT_WIDTH, 0},
    {"Calls", &profile_orders[BY_CALLS], 'c', TABLE_COUNT_WIDTH, 4},
    {"Sum", &profile_orders[BY_SUM], 'u', TABLE_SUM_WIDTH, 0},
    {"Total", &profile_orders[BY_TOTAL], 't', TABLE_DURATION_WIDTH, 2},
    {"Self", &profile_orders[BY_SELF], 's', TABLE_DURATION_WIDTH, 1},
    {"p50", &profile_orders[BY_P50], '5', TABLE_DURATION_WIDTH, 5},
    {"p99", &profile_orders[BY_P99], '9', TABLE_DURATION_WIDTH, 0},
    {"Max", &profile_orders[BY_MAX], 'm', TABLE_DURATION_WIDTH, 3},
    {"Function", &profile_orders[BY_NAME], 'n', 0, 0},
};

enum { COLUMN_COUNT = COUNT_OF(columns), LAST_TURN = 5 };

static bool has_column(const struct top_table *table, const struct top_column *column)
{
    return table->has_sum || column->order != &profile_orders[BY_SUM];
}

// Where the character after `count` others starts. The text is valid UTF-8.
static size_t skip_characters(const struct strbuf *text, size_t count, size_t *skipped)
{
    size_t at = 0;
    for (*skipped = 0; at < text->length && *skipped < count; ++*skipped)
        at += utf8_decode(text->bytes + at, text->length - at, &(uint32_t){0});
    return at;
}

static size_t count_characters(const struct strbuf *text)
{
    size_t count;
    skip_characters(text, SIZE_MAX, &count);
    return count;
}

void top_table_add_label(const struct profile_row *row, size_t width, struct strbuf *out)
{
    static const char gap[] = "...";
    scoped_strbuf label = {0};
    text_add(&label, traced_label(row->traced), TEXT_PLAIN);
    if (row->keys_label) {
        strbuf_add(&label, "  ");
        text_add(&label, row->keys_label, TEXT_PLAIN);
    }
    size_t count = count_characters(&label), skipped;
    if (width <= strlen(gap) || count <= width) {
        strbuf_add(out, strbuf_text(&label));
        return;
    }
    size_t kept = width - strlen(gap), first = kept / 3; // names differ more often at their ends
    strbuf_add_bytes(out, label.bytes, skip_characters(&label, first, &skipped));
    strbuf_add(out, gap);
    strbuf_add(out, label.bytes + skip_characters(&label, count - (kept - first), &skipped));
}

// Returns the width that is left for the label, or 0 for any.
static size_t choose_columns(const struct top_table *table, bool *is_shown)
{
    size_t used = LABEL_GAP - 1, wanted = 0;
    for (size_t i = 0; i + 1 < COLUMN_COUNT; i++) {
        is_shown[i] = has_column(table, &columns[i]);
        used += is_shown[i] ? columns[i].width + 1U : 0;
    }
    if (!table->width)
        return 0;
    for (size_t i = 0; i < table->rows->count && wanted < AMPLE_LABEL_WIDTH; i++) {
        scoped_strbuf label = {0};
        top_table_add_label(table->rows->items[i], AMPLE_LABEL_WIDTH, &label);
        wanted = count_characters(&label) > wanted ? count_characters(&label) : wanted;
    }
    for (unsigned turn = 1; turn <= LAST_TURN && used + wanted > table->width; turn++) {
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            if (columns[i].turn == turn && columns[i].order != table->order) {
                is_shown[i] = false;
                used -= columns[i].width + 1U;
            }
        }
    }
    return table->width > used ? table->width - used : 0;
}

static void add_cell(struct table *table, const struct top_column *column,
                     const struct profile_row *row)
{
    if (column->width == TABLE_SUM_WIDTH)
        table_sum(table, TITLED(column->title), measures_describe_sum(&row->measures).bytes, NULL);
    else if (column->width == TABLE_COUNT_WIDTH)
        table_count(table, TITLED(column->title), (uint64_t)column->order->key(row));
    else
        table_duration(table, TITLED(column->title), (uint64_t)column->order->key(row),
                       row->durations.count);
}

void top_table_write(const struct top_table *table, size_t first, size_t count,
                     struct output *output)
{
    bool is_shown[COLUMN_COUNT];
    size_t label_width = choose_columns(table, is_shown);
    struct table text = {.output = output};
    for (size_t i = first; i < table->rows->count && i - first < count; i++) {
        const struct profile_row *row = table->rows->items[i];
        for (size_t k = 0; k + 1 < COLUMN_COUNT; k++)
            if (is_shown[k])
                add_cell(&text, &columns[k], row);
        scoped_strbuf label = {0};
        top_table_add_label(row, label_width, &label);
        table_text(&text, TITLED(columns[COLUMN_COUNT - 1].title), strbuf_text(&label), NULL);
        table_end_row(&text);
    }
    table_end(&text);
}

const struct profile_order *top_table_find_order(const struct top_table *table, int key)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (columns[i].key == key && has_column(table, &columns[i]))
            return columns[i].order;
    return NULL;
}

const struct profile_order *top_table_next_order(const struct top_table *table, int step)
{
    size_t at = 0;
    while (columns[at].order != table->order)
        at++;
    do
        at = (at + (step < 0 ? COLUMN_COUNT - 1 : 1)) % COLUMN_COUNT;
    while (!has_column(table, &columns[at]));
    return columns[at].order;
}
