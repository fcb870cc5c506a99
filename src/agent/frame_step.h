// Steps from a frame to its caller's by any unwind rules at all, with every register. That is slow,
// and most frames need no more than agent/frame_rule.h.
#pragma once

#include "agent/fetch.h"

struct stack_walk {
    const struct fetch *fetch;
    const struct unwind_object *object;
    uint64_t registers[CPU_UNWOUND_REGISTERS];
    uint32_t known; // a bit for each register that has been followed this far
    bool is_return; // the program counter is a return address
    bool has_failed;
    bool lacks_register; // it has failed only since a rule took one that is not known
    bool has_scheduled;  // in Go: the thread's goroutine is no longer that of the outer frames
};

// The word at `address`. If it can't be read, the walk has failed.
uint64_t frame_step_load(struct stack_walk *walk, uint64_t address);

// `pc` is within the frame's instruction.
void frame_step(struct stack_walk *walk, uint64_t pc);

// A jump may lead onto a new stack that has nothing on it yet, and no page above it.
static inline bool frame_step_may_be_off_stack(const struct fetch *fetch, uint64_t address)
{
    return fetch->stack_pointer % CPU_PAGE_BYTES == 0 &&
           address - fetch->stack_pointer < CPU_PAGE_BYTES &&
           fetch_safe_end(fetch, address) == fetch->stack_pointer + CPU_PAGE_BYTES;
}
