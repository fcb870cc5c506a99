// The system calls that the agent must hear of (agent/hooks.c), and where an object makes them.
#pragma once

#include "event/expr.h"
#include "image/address.h"
#include "image/image.h"

// Whether the object's system calls get hooks: those of the executable and the C library do.
bool syscall_hooks_cover(struct image *image, bool is_main);

// Whether the call can take memory away, and whether the image has an instruction that may make
// one.
bool syscall_hooks_is_withdrawing(long number);
bool syscall_hooks_may_withdraw(struct image *image);

// Adds the instructions to hook.
void syscall_hooks_find(struct image *image, bool is_main, bool feeds_lttng,
                        struct addresses *found);

// Passes those calls alone: syscall(3) serves every call, and most are none of the agent's
// business.
const struct expr *syscall_hooks_filter(struct arena *arena, bool feeds_lttng);
