#include "views/table.h"

#include "views/text.h"

#include <stdio.h>
#include <string.h>

static bool start_cell(struct table *table, struct column column, int width)
{
    static const char *const separators[] = {
        [TABLE_TEXT] = " ", [TABLE_CSV] = ",", [TABLE_JSON] = ", "};
    const char *name = table->format == TABLE_TEXT ? column.title : column.key;
    if (!name)
        return false;
    const char *separator = table->cell_count++ ? separators[table->format] : "";
    if (table->format == TABLE_TEXT && !width)
        separator = "  ";
    strbuf_add(&table->row, separator);
    if (table->format == TABLE_JSON) {
        strbuf_format(&table->row, "\"%s\": ", name);
    } else if (!table->row_count && table->format == TABLE_TEXT) {
        strbuf_format(&table->heading, "%s%*s", separator, width, name);
    } else if (!table->row_count) {
        strbuf_add(&table->heading, separator);
        text_add_csv(&table->heading, name);
    }
    return true;
}

static void add_number(struct table *table, struct column column, uint64_t number,
                       const char *for_people, int width)
{
    if (!start_cell(table, column, width))
        return;
    if (table->format == TABLE_TEXT)
        strbuf_format(&table->row, "%*s", width, for_people);
    else
        text_add_unsigned(&table->row, number);
}

void table_count(struct table *table, struct column column, uint64_t count)
{
    add_number(table, column, count, text_count(count).bytes, TABLE_COUNT_WIDTH);
}

void table_id(struct table *table, struct column column, int32_t id)
{
    struct short_text digits;
    snprintf(digits.bytes, sizeof digits.bytes, "%u", (uint32_t)id);
    add_number(table, column, (uint32_t)id, digits.bytes, TABLE_ID_WIDTH);
}

void table_duration(struct table *table, struct column column, uint64_t duration_ns, bool is_known)
{
    add_number(table, column, is_known ? duration_ns : 0,
               is_known ? text_duration_in_column(duration_ns).bytes : "-", TABLE_DURATION_WIDTH);
}

void table_sum(struct table *table, struct column column, const char *for_people,
               const char *number)
{
    if (!start_cell(table, column, TABLE_SUM_WIDTH))
        return;
    if (table->format == TABLE_TEXT)
        strbuf_format(&table->row, "%*s", TABLE_SUM_WIDTH, for_people);
    else if (table->format == TABLE_JSON || strcmp(number, "null") != 0)
        strbuf_add(&table->row, number);
}

void table_text(struct table *table, struct column column, const char *text, const char *json)
{
    if (!start_cell(table, column, 0))
        return;
    if (table->format == TABLE_TEXT)
        text_add(&table->row, text, TEXT_PLAIN);
    else if (table->format == TABLE_CSV)
        text_add_csv(&table->row, text);
    else if (json)
        strbuf_add(&table->row, json);
    else
        text_add_json(&table->row, text);
}

void table_end_row(struct table *table)
{
    struct strbuf *out = &table->output->text;
    if (table->format == TABLE_JSON) {
        strbuf_format(out, "%s{%s}", table->row_count ? ", " : "[", strbuf_text(&table->row));
    } else {
        if (!table->row_count && !table->lacks_heading) {
            output_color(table->output, out, COLOR_BOLD);
            strbuf_add(out, strbuf_text(&table->heading));
            output_color(table->output, out, COLOR_NONE);
            strbuf_add_char(out, '\n');
        }
        if (!table->is_heading)
            strbuf_format(out, "%s\n", strbuf_text(&table->row));
    }
    table->row_count++;
    table->cell_count = 0;
    strbuf_truncate(&table->row, 0);
    output_drain(table->output);
}

void table_end(struct table *table)
{
    if (table->format == TABLE_JSON)
        strbuf_add(&table->output->text, table->row_count ? "]" : "[]");
    strbuf_fini(&table->heading);
    strbuf_fini(&table->row);
}
