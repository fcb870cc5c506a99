// Turns the expressions of --field and --filter into fields and conditions for one probe. An error
// says why the expression does not fit there, and points at the place in it.
#pragma once

#include "args/layout.h"
#include "expr/conditions.h"
#include "expr/saved.h"
#include "expr/scope.h"

// What is at a return still has the marks of expr/saved.h.
struct filter_parts {
    struct conditions at_entry, at_return;
    bool is_guessed;
};

void filter_parts_fini(struct filter_parts *parts);

// Adds each operand of the outermost && to the earlier event that can decide it. The filter may
// name `fields`.
MUST_USE struct error *compile_filter(const struct scope *scope, const struct expression *filter,
                                      const struct expressions *fields, struct filter_parts *parts);

// Takes slots from `saved` only if it succeeds.
MUST_USE struct error *compile_field(const struct scope *scope, const struct expression *expression,
                                     struct value_options options, struct saved *saved,
                                     struct field *field, bool *is_at_return);

// The number by which --key pairs: an integer, an address, or the hash of a `(string)`.
MUST_USE struct error *compile_key(const struct scope *scope, const struct expression *expression,
                                   const struct expr **key);

// Whether a probe can evaluate `expr`, which may be NULL. Call it before any other walk of the
// tree.
MUST_USE struct error *compile_check_size(const struct expr_source *source,
                                          const struct expr *expr);
MUST_USE struct error *compile_check_saved(const struct expr_source *source,
                                           const struct saved *saved);
