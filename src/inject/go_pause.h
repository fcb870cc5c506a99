// Picks a moment at which jumps can go into running Go code. Parked goroutines never stand in the
// way, thanks to inject/resume_hook.h. A thread does in two brief states:
//
// - It is resuming a goroutine, and is past the place of the hook.
// - It has faulted inside a window. Go must see the fault at its own address to make a panic of it,
//   so the thread can't be moved.
#pragma once

#include "inject/modules.h"

// As stop_all_begin(), but lets the process run on until no thread stands in the way of the objects
// that are prepared. Fails if that takes more than 2 s.
MUST_USE struct error *go_pause_begin(struct stop_all *stopped, const struct target *target,
                                      const struct modules *modules);
