// The few instructions that stay in a process for good, and their unwind rules.
//
// A traced function is called from the thunk, so that is where it returns to. The real return
// address waits in a record (abi/agent.h), at which a callee-saved register points. Stack arguments
// stay put, the processor's return predictor stays balanced, and the rules let any unwinder pass.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#include <stdint.h>

// libgcc and LLVM tell frames apart by their canonical frame address, so the thunk's must differ
// from its callee's; libunwind.so.8 takes that address for the stack pointer, so it must not.
enum thunk_kind { THUNK_USUAL, THUNK_FOR_LIBUNWIND, THUNK_KINDS };

// Offsets are into `code`.
struct resident {
    struct strbuf code;
    uint32_t thunks[THUNK_KINDS], thunk_size;
    uint32_t thunk_return; // from the start of a thunk
    uint32_t plain_return; // where the thunk can go on to when nothing is to be recorded
    // Makes a system call, and then resumes a thread from what registers_divert() left on its
    // stack.
    uint32_t gadget;

    struct strbuf rules[THUNK_KINDS]; // DWARF call frame instructions, for a data alignment of 1
    uint8_t return_column;
};

MUST_USE struct error *resident_init(struct resident *resident);
void resident_fini(struct resident *resident);
