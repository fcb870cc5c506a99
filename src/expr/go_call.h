// What Go adds to expressions: results by name, and the convention that an error comes last.
#pragma once

#include "args/values.h"

// The result that has this name in the function's declaration.
bool go_call_find_result(struct arena *arena, const struct call_values *call, const char *name,
                         struct value *value);

// At the return: whether the last result is an error that is not nil. NULL if it is no `error`.
const struct expr *go_call_failed(struct arena *arena, const struct call_values *call);

// Makes `value` its result number `index`. False unless it is a tuple that has so many.
bool go_call_pick_result(struct arena *arena, struct value *value, uint64_t index);

// `value` itself, unless it only stands for a large result.
struct value go_call_unbox(struct arena *arena, struct value value);
