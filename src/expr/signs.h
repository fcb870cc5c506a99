// Without types, $retval and $argN are whole registers. An int fills only half of one, so its -1 is
// 4294967295 there, and a test for a negative number fails without a cast.
#pragma once

#include "expr/scope.h"

// The operand of such a test in a filter, or NULL.
const struct node *signs_find_untyped_test(const struct scope *scope, const struct node *node);
