// Collects the unwind rows (abi/unwind_row.h) of code as it is generated.
#pragma once

#include "abi/unwind_row.h"
#include "base/vec.h"

// A zeroed one is empty. Until the two lists are laid out, a row's `rules` is an index.
struct unwind_rows {
    VEC_OF(struct unwind_row);
    vec(struct unwind_row_rules) rules;
};

void unwind_rows_fini(struct unwind_rows *unwind_rows);
#define scoped_unwind_rows __attribute__((cleanup(unwind_rows_fini))) struct unwind_rows

// From `offset` on, the code stands in for the instruction at file address `address`, with the
// stack pointer `depth` bytes lower than there.
void unwind_rows_add_stand_in(struct unwind_rows *unwind_rows, size_t offset, uint64_t address,
                              int32_t depth);

// Adds those of `more`, whose code lies at `offset`.
void unwind_rows_append(struct unwind_rows *unwind_rows, const struct unwind_rows *more,
                        size_t offset);
