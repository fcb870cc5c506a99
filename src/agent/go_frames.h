// The frames of Go's code, which has no .eh_frame. The runtime's table of functions says how far
// the stack pointer has moved at each instruction, and stripping leaves that table in place.
#pragma once

#include "agent/runtime.h"

enum { GO_FRAME_IS_FIRST = 1, GO_FRAME_WRITES_STACK_POINTER = 2 }; // the runtime's flags

// What a function does to the chain of frames.
enum go_part {
    GO_PART_ORDINARY,
    GO_PART_INTERRUPTS, // its "return address" is an instruction that has yet to run
    GO_PART_HANDLES_SIGNAL,
    GO_PART_SWITCHES,    // it runs its callee on the system stack, for the current goroutine
    GO_PART_GROWS_STACK, // the same, but its callee may go on to another goroutine
    GO_PART_SCHEDULES,   // which this one does
    GO_PART_LEAVES,      // it has left its goroutine for good
};

struct go_frame {
    uint64_t bytes; // between the stack pointer and the return address
    uint32_t name, flags;
    enum go_part part;
};

// False unless `pc` is in Go's code.
bool go_frames_find(const struct unwind_go *go, uint64_t pc, struct go_frame *frame);

// Whether the `name` of a frame starts with that text or, with `is_whole`, is that text.
bool go_frames_name_starts(const struct unwind_go *go, uint32_t name, const char *start,
                           bool is_whole);
