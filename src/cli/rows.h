// The options that report, stat and top share: which rows a table has, and what is in them.
#pragma once

#include "control/options.h"
#include "views/report_options.h"

// Fills a `struct row_options`: --by, --sum, --histogram and --limit.
extern const struct option_group row_option_group;

// Refuses what does not go together. Without --sort, rows go by their sum or else by `usual`.
MUST_USE struct error *rows_settle(struct row_options *rows, const struct profile_order *usual);

// From --json and --csv.
MUST_USE struct error *rows_choose_format(const struct row_options *rows, bool is_json, bool is_csv,
                                          enum table_format *format);
