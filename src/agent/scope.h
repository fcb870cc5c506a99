// Keeps track of the scopes that each thread is inside of (abi/scope.h).
//
// A call can end unseen, so none is trusted to be open: one on the thread's own stack counts only
// while the stack pointer is below it and its return address is still in its slot. Where other
// stacks begin and end is not known. Code that runs on one, as a signal handler or a coroutine
// does, is inside all the open calls of its thread.
#pragma once

#include "agent/runtime.h"

// The scopes that the thread is inside of, with its stack pointer at `frame`.
uint32_t scope_find(struct agent *agent, struct thread_buffer *thread_buffer, uint64_t frame);

// After that: whether calls that will outlast one at `frame` hold all these scopes open.
bool scope_is_held(const struct thread_buffer *thread_buffer, uint64_t frame, uint32_t scopes);

// Has the call that is open in `record` hold `scopes` open, beside any that it does already. The
// thread was inside `around`. Returns false if that was needed, and there is no room.
bool scope_open(struct agent *agent, struct thread_buffer *thread_buffer,
                struct return_record *record, uint32_t scopes, uint32_t around);

// After the record of such a call has been closed.
void scope_close(struct agent *agent, struct thread_buffer *thread_buffer,
                 const struct return_record *record);

// An exception or a longjmp leads from one place of a stack to another.
void scope_unwind(struct agent *agent, struct thread_buffer *thread_buffer, struct range leap,
                  bool is_exception);
