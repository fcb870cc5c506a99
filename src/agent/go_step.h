// Steps out of those frames of Go that no frame_rule describes: the very large ones, and the few at
// which the runtime has changed stacks or interrupted its caller.
#pragma once

#include "agent/frame_step.h"

// As frame_step(). Returns false, having done nothing, unless `pc` is in Go's code.
bool go_step(struct stack_walk *walk, uint64_t pc);
