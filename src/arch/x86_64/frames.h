// A stub's frame: its slots, and the states in which it can be, for its unwind rows.
#pragma once

#include "arch/unwind_rows.h"

#include <stdbool.h>

// From the stack pointer.
enum stub_slot {
    SLOT_RAX = -8,
    SLOT_RDX = -16,
    SLOT_RCX = -24,
    SLOT_R10 = -32,
    SLOT_R11 = -40,
    SLOT_RESUME = -48, // the address at which the prelude goes on
    SLOT_INTERRUPTED = -52,
    SLOT_ID = -56,
    SLOT_RECORD = -64,
    SLOT_SIDE_STACK = -68,
    SLOT_FLAGS = -72,
    SLOT_DESTINATION = -80, // of a jump, which has no use for temporaries
    SLOT_FIRST_TEMPORARY = -80,
    // Code that reads the heap has none either.
    SLOT_THREAD_BUFFER = -80,
    SLOT_EVENT = -88,
    SLOT_OBJECT = -96,
    SLOT_LAST_WORD = -104,
    SLOT_STARTED = -108, // the counter, or 0 if this event is not timed
    SLOT_CURSOR = -128,  // as the stub has opened it
};

enum stub_register {
    STUB_RAX = 0,
    STUB_RSP = 7,
    STUB_R10 = 10,
    STUB_GENERAL_COUNT = 16,
    STUB_RIP = 16,
    STUB_XMM0 = 17,
    STUB_ST0 = 33,
    STUB_FLAGS = 49,
    STUB_FS_BASE = 58,
    STUB_XMM16 = 67,
};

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
