// Go preempts a goroutine only at an address that its own tables call safe, so never in moved code.
// A loop that lost its last such instruction to a window would stall every garbage collection.
//
// The jump at a window's start does not count, since moved branches skip it.
#pragma once

#include "arch/x86_64/windows.h"

// Whether each loop through `window` keeps a safe instruction in place, if it had one.
bool go_loops_stay_preemptible(const struct windows *windows, const struct window *window);

// Whether `address` is in the instructions by which the function at `entry` checks its stack.
bool go_loops_is_in_stack_check(const struct windows *windows, uint64_t entry, uint64_t address);
