// The calls that a shim must know of, traced or not: those that unload a library, look up one of
// its functions, forbid system calls, guard a local static or catch an exception.
#pragma once

#include "agent/shim/process.h"

// Runs before the call to `target`. Returns where the call is to go instead, or `target`.
uint64_t watch_call(enum shim_hook hook, const struct hit *hit, uint64_t target);
