// The calls that a shim must know of, traced or not: those that unload a library, look up one of
// its functions, forbid system calls, take memory away, guard a local static or catch an
// exception.
#pragma once

#include "shim/runtime/process.h"

// Whether the C library comes after the shim, so that calls which take memory away pass through.
bool watch_hears_withdrawals(void);
// Whether the shim stands in for such a function that this C library does not have.
bool watch_lacks_function(void);

// Runs before the call to `target`. Returns where the call is to go instead, or `target`.
uint64_t watch_call(enum shim_hook hook, const struct hit *hit, uint64_t target);
