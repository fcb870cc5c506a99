// The scalars that a trace has no form for, as those that it has: _BitInt as a plain integer,
// _Float16 and __bf16 as a float, and __float128 as a long double.
#pragma once

#include "types/value.h"

// Any other value is returned as it is.
struct value scalar_as_plain(struct arena *arena, const struct value *value);
// A member that is a _BitInt becomes a bit-field, if it can.
void scalar_member_as_plain(struct arena *arena, struct type_member *member);
