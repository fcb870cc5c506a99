// The tables of a report. Each function writes one, and ends it.
#pragma once

#include "views/report_options.h"
#include "views/slowest.h"
#include "views/tree.h"

// `rows` are of one kind.
void report_table_of_rows(struct table *table, const struct report_options *options,
                          struct profile_row *const *rows, size_t count);
void report_table_of_tree(struct table *table, const struct report_options *options,
                          const struct tree *tree);
// In text, times count from `first_ns`.
void report_table_of_slowest(struct table *table, const struct slowest *slowest, uint64_t first_ns);
void report_table_of_skipped(struct table *table, const struct registry *registry);
void report_table_of_untraced(struct table *table, const struct registry *registry);
