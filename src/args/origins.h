// Compares places by where each byte of a value comes from, however they are cut into pieces.
#pragma once

#include "types/value.h"

// Whether some byte comes from one register or slot in `a`, and from another in `b`. A byte that
// either lacks is no conflict, nor is one that it calculates from the other's register.
bool origins_conflict(const struct value *a, const struct value *b);
