// Where the open calls of a process are. Those that a thread is in now are on its stack. Those that
// it has left without a return are parked by their frame, since a return may yet come for them.
//
// A thread's stack is made of runs. Within one, frames fall as they do on a real stack; a new run
// starts where a signal handler or a coroutine has a stack of its own.
#pragma once

#include "reader/observer.h"

enum {
    STACK_NEAR_BYTES = 32 << 10, // frames this close are taken to be on one stack
    STACK_FAR_BYTES = 1 << 20,   // frames further apart are not
    STACK_MAX_RUNS = 32,
};

struct process {
    uint64_t key;                 // in the pairing's `processes_by_id`
    int32_t pid;                  // 0 if it is not known
    uint64_t ended_ns;            // a time by which it had ended, or 0
    vec(struct thread *) threads; // as they appeared
    struct map threads_by_id;     // the latest that had each
    struct map parked;
    struct map cut_off;    // see reader/cut_off.h
    struct map goroutines; // an id -> its thread, for those that have open calls
    uint64_t first_ns;
    bool has_lost; // a return without an entry needs no other explanation
};

// Pushes a call with only its frame and its run set.
static inline struct call *stack_push(struct thread *thread, uint64_t frame)
{
    if (__builtin_expect(thread->count == thread->capacity, 0))
        vec_reserve(thread, thread->count + 1);
    struct call *call = &thread->items[thread->count];
    call->frame = frame;
    if (thread->count && call[-1].frame - frame <= STACK_FAR_BYTES) {
        call->run_start = call[-1].run_start;
        call->run_number = call[-1].run_number;
    } else {
        call->run_start = (uint32_t)thread->count;
        call->run_number = thread->count ? (uint8_t)(call[-1].run_number + 1) : 0;
    }
    thread->count++;
    return call;
}

// Of the run that ends before `end`: the index of the first call below `frame`, or `end`.
size_t stack_first_below(const struct thread *thread, size_t end, uint64_t frame);
// The height of the stack up to its innermost call at `frame`, or 0 if it has none there.
size_t stack_find(const struct thread *thread, uint64_t frame);

// Whether the call at `index` is known to be left by the thread's latest exception or longjmp.
static inline bool stack_is_unwinding(const struct thread *thread, size_t index)
{
    const struct unwinding *unwinding = &thread->unwinding;
    return index >= unwinding->height &&
           thread->items[unwinding->height].number <= unwinding->last_number;
}

// Closes the top call for good.
void stack_end(struct thread *thread, struct observer *observer, const struct ending *ending);
// Closes the calls above `height`, as unwound if they are marked so and else as suspended.
// Spans among them are interrupted, unless they are abandoned.
void stack_park(struct thread *thread, struct observer *observer, size_t height, uint64_t time_ns);

// Closes the top call as suspended, and adds it to the thread's `interrupted`.
void stack_interrupt(struct thread *thread, struct observer *observer, uint64_t time_ns);
// Opens a further slice of a call.
void stack_reopen(struct thread *thread, struct observer *observer, const struct call *closed,
                  uint64_t time_ns, uint64_t paused_ns);

// The first call parked at `frame`, or NULL.
const struct call *stack_parked(const struct process *process, uint64_t frame);
struct frames {
    VEC_OF(uint64_t);
};

// Adds the frames in [low, high) at which calls are parked as suspended, and no longjmp left them.
void stack_list_suspended(const struct process *process, uint64_t low, uint64_t high,
                          struct frames *frames);
// Opens the calls parked at `frame` on `thread`, after those that were parked around them.
void stack_resume(struct thread *thread, struct observer *observer, uint64_t frame,
                  uint64_t time_ns);
// Gives up the calls parked at `frame`, which a new call has taken. They were unwound.
void stack_evict(struct thread *thread, struct observer *observer, uint64_t frame,
                 uint64_t time_ns);
void stack_forget_parked(struct process *process);
