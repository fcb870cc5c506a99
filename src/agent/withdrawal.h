// A withdrawal is a system call by which the program takes memory away from itself: it unmaps,
// moves, replaces, protects, guards or poisons it. The agent hears of the call before it is made,
// and not of its result. It stops reading that memory directly (agent/fetch.h), and holds the call
// back until the reads that other threads have begun are over. A shim does the same for the
// calls that pass through it (shim/runtime/interposers.h).
//
// Nearly every such call is about the heap, and costs a few comparisons here. agent/heap_watch.h
// deals with those.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

enum { WITHDRAWAL_ARGUMENTS = 5 };

// These two return false if the system call is not of that kind.
bool withdrawal_before_syscall(struct agent *agent, const struct hit *hit);
bool withdrawal_before_call(struct agent *agent, long number,
                            const uint64_t arguments[static WITHDRAWAL_ARGUMENTS]);

// The pages of a call, or none if the kernel will refuse it.
struct range withdrawal_pages(uint64_t start, uint64_t size);

// For madvise(). Advice that came after Linux 6.15 is taken for harmful.
bool withdrawal_leaves_readable(int advice);

// For when what the program takes away can't be known.
void withdrawal_of_everything(struct agent *agent);

// Iterates over the thread buffers of this process, and returns NULL after the last. `*position`
// starts at 0. The agent defines it in access.c. A shim has no pool, so each of its outputs does.
struct thread_buffer *withdrawal_next_thread_buffer(const struct agent *agent, uint64_t *position);
