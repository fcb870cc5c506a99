// The tables of a report. Each function writes one, and ends it.
#pragma once

#include "views/report_options.h"
#include "views/slowest.h"
#include "views/tree.h"

struct row_table {
    struct profile_row *const *items; // in text, of one kind
    size_t count;
    bool are_groups;
    uint64_t from_ns, to_ns; // of their interval
};

void report_table_of_rows(struct table *table, const struct report_options *options,
                          const struct row_table *rows);
void report_table_of_tree(struct table *table, const struct report_options *options,
                          const struct tree *tree);
// In text, times count from `first_ns`.
void report_table_of_slowest(struct table *table, const struct slowest *slowest, uint64_t first_ns);
void report_table_of_skipped(struct table *table, const struct registry *registry);
void report_table_of_untraced(struct table *table, const struct registry *registry);
