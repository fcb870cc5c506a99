// Unwinds through Go's code, which has no .eh_frame. The runtime's table of functions says how far
// the stack pointer has moved at each instruction, and stripping leaves that table in place.
#pragma once

#include "agent/frame_rule.h"
#include "agent/frame_step.h"

// FRAME_NO_RULES unless `pc` is in Go's code. A frame is FRAME_OTHER if it is too large for a rule,
// or is one of the few at which the runtime has changed stacks or interrupted its caller.
union frame_rule go_frames_find_rule(const struct unwind_go *go, uint64_t pc);

// As frame_step(). Returns false, having done nothing, unless `pc` is in Go's code.
bool go_frames_step(const struct unwind_go *go, struct stack_walk *walk, uint64_t pc);
