// Finds the bytes of an argument's object that a caller may never have filled.
//
// An optimiser that knows a function's body drops its callers' stores to what it never reads, or
// overwrites first, if the object is not needed afterwards. That holds for a caller's locals and
// for what it has just allocated. So a byte of those counts only if the function is seen to read
// it, or each informed caller to store it. If nearly all do, the object is guessed.
#pragma once

#include "args/placement.h"

// Gives gaps to the parameters that point to an object, or are themselves in memory.
void unfilled_find(struct values *values, struct call_placement call);
