// The states in which a stub's frame can be, for its unwind rows.
#pragma once

#include "arch/unwind_rows.h"

#include <stdbool.h>

enum frame_caller {
    CALLER_IN_RAX,   // the prelude, at the address in rax
    CALLER_IN_SLOT,  // the prelude, at the address in SLOT_RESUME
    CALLER_ON_STACK, // the traced function's, by the return address at the base
};

// The base is the stack pointer that the stub's slots count from: a register, or the word at which
// it points, plus `offset`.
struct frame {
    uint8_t base_register;
    bool is_indirect;
    int32_t offset;
    enum frame_caller caller;
};

void frames_add(struct unwind_rows *unwind_rows, size_t offset, struct frame frame);
