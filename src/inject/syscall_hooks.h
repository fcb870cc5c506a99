// The system calls that the agent must hear of (agent/hooks.c), and where an object makes them.
#pragma once

#include "event/expr.h"
#include "image/address.h"
#include "image/image.h"

// Adds the instructions to hook.
void syscall_hooks_find(struct image *image, bool is_main, bool feeds_lttng,
                        struct addresses *found);

// Passes those calls alone: syscall(3) serves every call, and most are none of the agent's
// business.
const struct expr *syscall_hooks_filter(struct arena *arena, bool feeds_lttng);
