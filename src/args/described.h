// Places the values of a function that DWARF describes.
//
// The calling convention is the first authority: the locations in DWARF often hold only once the
// prologue has run. But an optimiser that sees every call of a function may drop, split or replace
// its parameters and its result. There the locations decide, and the convention counts only as far
// as they and the machine code bear it out.
#pragma once

#include "args/placement.h"

struct call_placement described_place(struct values *values, const struct function *function,
                                      const struct described_function *described);
