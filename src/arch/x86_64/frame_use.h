// Whether a function's code would notice a thunk in the place of its return address, or a shim's
// use of R15.
#pragma once

#include "arch/x86_64/code.h"
#include "arch/x86_64/dwarf_registers.h"

struct frame_use {
    bool touches_return_address;
    bool switches_stacks;
    bool saves_r15;
    bool borrows_r15;         // takes it as an argument, or returns with it changed
    struct addresses callees; // incomplete if it saves R15
    struct addresses tail_callees;
    struct addresses tail_slots; // that it jumps through
};

// The lists may hold too much, as they come from a scan of bytes: see frame_use_confirms().
void frame_use_read(struct code *code, const struct function *function, struct frame_use *use);
void frame_use_fini(struct frame_use *use);

// For a cold part, which runs in the frame of its function.
bool frame_use_part_reads_return(struct code *code, const struct function *part);

// Whether an instruction of the function really refers to `target`.
bool frame_use_confirms(struct code *code, const struct function *function, uint64_t target);
