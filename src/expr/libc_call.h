// What libc/functions.txt says about a call, as values and expressions. An expression for the
// return still has the marks of expr/saved.h.
#pragma once

#include "expr/scope.h"
#include "libc/functions.h"

// The row of the scope's function, or NULL if it is not the C library's.
const struct libc_function *libc_call_function(const struct scope *scope);

// These give NULL where the signature does not fit the row.
const struct expr *libc_call_term(const struct scope *scope, struct libc_term term,
                                  bool is_at_return);
// A constant 1 for a note without a condition.
const struct expr *libc_call_condition(const struct scope *scope, const struct libc_note *note,
                                       bool is_at_return);
// Whether the call has failed. Also NULL if no convention is known.
const struct expr *libc_call_failed(const struct scope *scope);
