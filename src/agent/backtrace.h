// Walks the stack at a hit by the objects' unwind rules, so it needs no frame pointers. It passes
// through signal frames and return thunks, and leaves the thunks out.
#pragma once

#include "agent/evaluate.h"

// Writes up to `*count` places in code (abi/value.h) from `pc` outwards, and sets `*count`. Returns
// VALUE_CUT unless it reached the thread's first frame.
enum value_state backtrace_walk(struct evaluation *evaluation, uint64_t pc, uint8_t *places,
                                uint32_t *count);
