// What $argN and $retval are in a function that has only a built-in prototype.
//
// Where no types are known they are integer registers, each a `long`, and expressions are written
// for that. A built-in prototype leaves those as they are. It only corrects the width and the sign
// of an integer, and gives a meaning to what has none for a `long`, such as `$arg1->st_size`.
#pragma once

#include "expr/scope.h"

// `parent` is NULL, or a node that may have `node` as an operand. False if the function's prototype
// is not a built-in one.
bool registers_find(const struct scope *scope, const struct node *node, const struct node *parent,
                    struct value *value);
