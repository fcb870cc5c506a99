// Spares the walk for an entry that the tracer will probably take back.
//
// A *memo* has the words of the stack that a walk went by, and where its backtrace lies. A later
// entry that finds the same words refers to that backtrace (abi/backtrace.h). So every entry has
// its callers at once, even if its call never returns. A reference stays within its sub-buffer, and
// so is never parted from its backtrace by a loss or by the flight recorder.
//
// Threads share the memos, and none waits: one that is being written is passed over.
#pragma once

#include "agent/evaluate.h"

// Stores a backtrace of up to `*count` places at `at`, and returns its end. Sets `*count` to the
// number of places that it stands for.
uint8_t *backtrace_memo_store(struct evaluation *evaluation, uint64_t pc, uint8_t *at,
                              uint32_t *count);
// The same, but it returns NULL where a walk would be needed.
uint8_t *backtrace_memo_repeat(const struct fetch *fetch, const struct program *program,
                               const struct hit *hit, uint64_t pc, uint8_t *at, uint32_t most);
