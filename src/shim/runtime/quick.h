// Finds out which events shim.S can write with no call to C (abi/shim.h).
#pragma once

#include "abi/shim.h"

// For a function that has a `traced_target` and an `on_return`. Threads may do this at once.
void quick_settle(struct shim_function *function);
