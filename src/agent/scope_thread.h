// Finds the calling thread's part of the scope table (abi/scope.h), and its stacks.
#pragma once

#include "agent/runtime.h"

// NULL if it has none and `adds` is not set, or if there is no room.
struct scope_thread *scope_thread_find(struct agent *agent, struct thread_buffer *thread_buffer,
                                       bool adds);

// Puts the thread into its inside count, or takes it out. `thread` may be NULL if it is outside.
// After that, generated code goes by the counts.
void scope_thread_count(struct agent *agent, const struct thread_buffer *thread_buffer,
                        struct scope_thread *thread, bool is_inside);

// Stops generated code from going by the counts, for good. A call on a coroutine's stack may return
// when its thread is outside, or on another thread.
void scope_thread_stop_counting(struct agent *agent);

// Whether the stack pointer is on the stack that the thread started with.
bool scope_thread_is_on_own_stack(struct agent *agent, struct thread_buffer *thread_buffer,
                                  struct scope_thread *thread, uint64_t frame);

// The part of that stack that can be read directly, if it has `address`; else an empty range.
struct range scope_thread_readable_stack(const struct agent *agent,
                                         const struct thread_buffer *thread_buffer,
                                         uint64_t address);

// The alternate signal stack, if the thread is running on it; else an empty range.
struct range scope_thread_signal_stack(const struct agent *agent);

static inline bool range_has(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}
