// One table, written a row at a time as aligned text, as CSV, or as a JSON list of objects.
//
// A row names its cells as it gives them, so a column is described in one place; the heading comes
// from the first row. All rows must have the same cells. In text, the last cell has no set width.
#pragma once

#include "views/output.h"

#include <stdint.h>

// In text, these many columns go to a cell, and one more to the space before it.
enum { TABLE_COUNT_WIDTH = 11, TABLE_DURATION_WIDTH = 9, TABLE_ID_WIDTH = 8, TABLE_SUM_WIDTH = 15 };

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_JSON };

// Zeroed but for the first two fields, it is ready.
struct table {
    struct output *output;
    enum table_format format;
    size_t row_count, cell_count;
    bool lacks_heading; // it goes on from an earlier table
    bool is_heading;    // the row is given only to name the columns
    struct strbuf heading, row;
};

// A cell is left out of text if it has no `title`, and out of the others if it has no `key`.
struct column {
    const char *key, *title;
};

void table_count(struct table *table, struct column column, uint64_t count);
// An id, with no separators between thousands.
void table_id(struct table *table, struct column column, int32_t id);
void table_duration(struct table *table, struct column column, uint64_t duration_ns, bool is_known);
// A sum. `number` is for CSV and JSON, where "null" stands for none.
void table_sum(struct table *table, struct column column, const char *for_people,
               const char *number);
// `text` is untrusted, and may be NULL. If `json` is not NULL, JSON has that instead.
void table_text(struct table *table, struct column column, const char *text, const char *json);

void table_end_row(struct table *table);
// Ends the table and releases it.
void table_end(struct table *table);
