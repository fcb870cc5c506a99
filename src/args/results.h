// An optimiser that sees all calls of a function may stop it from returning what none of them uses.
// The code shows whether it has: a caller reads the result, returns it, or leaves it for
// another call while the function sets it for nothing else.
#pragma once

#include "args/placement.h"

// What becomes of a result that nothing shows to be there.
enum result_doubt { RESULT_GUESSED, RESULT_UNAVAILABLE };

// `is_all_or_nothing` says that the optimiser never drops a part of a result.
void results_check(struct values *values, struct call_placement call, bool is_all_or_nothing,
                   enum result_doubt doubt);
