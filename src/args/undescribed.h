// Without DWARF, nothing but its name and its code says what an optimiser has done to a function's
// calls.
#pragma once

#include "args/placement.h"

// Takes away the places that callers may not have filled, and marks those that may have moved.
void undescribed_check(struct values *values, struct call_placement call);
