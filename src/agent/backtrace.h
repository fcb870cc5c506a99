// Walks the stack at a hit by the objects' unwind rules, so it needs no frame pointers. It passes
// through signal frames and return thunks, and leaves the thunks out.
#pragma once

#include "abi/backtrace.h"
#include "agent/evaluate.h"

// Writes up to `*count` places in code (abi/value.h) from `pc` outwards, and sets `*count`. Returns
// VALUE_CUT unless it reached the thread's first frame. `inputs` may be NULL.
enum value_state backtrace_walk(struct evaluation *evaluation, uint64_t pc, uint8_t *places,
                                uint32_t *count, struct walk_inputs *inputs);

// How many bytes can be read directly from the hit's stack pointer on.
uint64_t backtrace_stack_bytes(const struct fetch *fetch);

// These store the place that the function at hand returns to, as a backtrace of that alone, and
// return its end. The first is for a function's entry, and the second for any instruction.
uint8_t *backtrace_store_return(const struct fetch *fetch, const struct hit *hit, uint8_t *at);
uint8_t *backtrace_store_caller(struct evaluation *evaluation, uint64_t pc, uint8_t *at);
