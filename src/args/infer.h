// Places the values of a function that is known by its mangled name.
//
// The name leaves out up to two pointers that come before the parameters: one to a buffer for the
// result, and `this` (or, in a constructor, a table of virtual bases after `this`). It also does
// not say what a named type is. So each possible shape of the call is held against what the code
// reads. A value is certain only if all shapes that survive put it in the same place. Else the
// shapes are weighed, and a value that no place is likely for is unavailable.
#pragma once

#include "args/placement.h"

// `signature` is the mangled name's own, or a prototype for the same function.
struct call_placement infer_place(struct values *values, const struct function *function,
                                  const struct mangled_function *mangled,
                                  const struct signature *signature);
