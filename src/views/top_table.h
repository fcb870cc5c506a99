// The table of `graft top`, which gives up columns before it cuts names.
#pragma once

#include "views/report_options.h"

extern const struct profile_order top_table_by_rate;

struct top_table {
    const struct profile_rows *rows; // sorted
    const struct profile_order *order;
    bool has_sum;
    size_t width; // of the screen, or 0 for any
};

// Writes up to `count` rows from `first` on, below a heading.
void top_table_write(const struct top_table *table, size_t first, size_t count,
                     struct output *output);

// The function and its keys, safe to print. Unless `width` is 0, its middle gives way to fit that.
void top_table_add_label(const struct profile_row *row, size_t width, struct strbuf *out);

// The order of the column that has this key; NULL if there is none.
const struct profile_order *top_table_find_order(const struct top_table *table, int key);
// That of the column beside the one that sorts it, which is to the left if `step` is negative.
const struct profile_order *top_table_next_order(const struct top_table *table, int step);
