// The parameters and results of Go's functions.
#pragma once

#include "args/placement.h"

// Whether one of Go's own functions holds `address`, and not C code that is linked with them.
bool go_calls_holds(struct values *values, uint64_t address);

// False if DWARF has no types for the function, as for one in assembly.
bool go_calls_place(struct values *values, const struct function *function,
                    struct call_placement *call);

// For a function without types: the word `index` of its arguments, and the first of its results.
struct value go_calls_raw_argument(struct values *values, uint64_t address, unsigned index);
struct value go_calls_raw_result(struct values *values, uint64_t address);
