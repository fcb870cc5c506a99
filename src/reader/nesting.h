// Infers from frame addresses which open calls a thread has left or come back to, where no event
// says so: after a change of stack, or an exception or a longjmp that was not seen.
#pragma once

#include "reader/pairing_state.h"
#include "reader/stack.h"

// Whether `frame` is just inside the top call, so that nothing need be inferred.
static inline __attribute__((always_inline)) bool
nesting_is_plainly_inside(const struct thread *thread, uint64_t frame)
{
    return !thread->count || (!vec_last(thread)->run_start && !thread->unwinding.last_number &&
                              vec_last(thread)->frame - frame - 1 < STACK_FAR_BYTES);
}

// The thread is now at `frame`, outside the calls above `height`.
void nesting_leave_above(struct pairing *pairing, struct thread *thread, size_t height,
                         uint64_t frame, uint64_t time_ns);

// Leaves the calls that a new call at `frame` is not inside of.
void nesting_make_room(struct pairing *pairing, struct thread *thread, uint64_t frame,
                       uint64_t time_ns);

// A probe, or an entry that takes no frame, may share its frame with an open call.
void nesting_pass_by(struct pairing *pairing, struct thread *thread, uint64_t frame,
                     uint64_t time_ns);

// Opens the calls that are parked at `frame` again.
void nesting_resume(struct pairing *pairing, struct thread *thread, uint64_t frame,
                    uint64_t time_ns);

// Makes the innermost call at `frame` the top of the stack, if the process has one.
bool nesting_bring_to_top(struct pairing *pairing, struct thread *thread, uint64_t frame,
                          uint64_t time_ns);

// Closes all of the thread's calls for good.
void nesting_end_all(struct pairing *pairing, struct thread *thread, enum ending_kind kind,
                     uint64_t time_ns);
