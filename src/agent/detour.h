// Takes a thread to a spare stack for one event, so that its signal handlers are no worse off.
//
// Blocking signals takes two system calls and a lock that all threads share. So a thread that comes
// from its own stack leaves them open, and takes a spare stack that is larger than its own: a
// handler runs there, and may call traced functions, unwind or never return.
//
// From any other place signals are held. A coroutine's stack has an unknown size. Off an alternate
// stack, the kernel would take that for free and put the next signal over the frames in it. They
// are held everywhere once one thread has signalled another: see provider_before_signal().
//
// A stack that a handler has left stays taken until its thread is dead, since the handler may be
// resumed. That thread holds signals from then on, so it abandons no second one.
#pragma once

#include "agent/spare_stack.h"

// Keeps a pointer in one register, where the compiler would work it out again for each use.
#define COMPUTED_ONCE(pointer) __asm__("" : "+r"(pointer))

struct detour {
    struct spare_stack *stack;
    bool holds_signals;
    uint64_t mask; // as it was, if it does
};

static inline bool detour_is_on_own_stack(const struct thread_buffer *thread_buffer, uint64_t frame)
{
    return frame >= thread_buffer->own_stack_start && frame < thread_buffer->own_stack_end;
}

bool detour_begin_slowly(struct detour *detour, const struct agent *agent,
                         struct thread_buffer *thread_buffer, uint64_t frame);

static inline uint64_t detour_owner(const struct thread_buffer *thread_buffer)
{
    return spare_stack_owner(thread_buffer->vpid, (int32_t)thread_buffer->key);
}

static inline uint64_t detour_open_bytes(const struct thread_buffer *thread_buffer)
{
    return (uint64_t)thread_buffer->own_stack_bytes + SPARE_STACK_BYTES;
}

// Begins a detour with signals open, on the stack that the thread had last; or returns NULL.
// `frame` is the program's stack pointer.
static inline __attribute__((always_inline)) struct spare_stack *
detour_begin_quickly(const struct agent *agent, struct thread_buffer *thread_buffer, uint64_t frame)
{
    if (__builtin_expect(!detour_is_on_own_stack(thread_buffer, frame) ||
                             thread_buffer->is_on_detour ||
                             load_relaxed(&agent->settings.holds_signals),
                         0))
        return NULL;
    struct spare_stacks *stacks = (struct spare_stacks *)agent->side_stacks;
    struct spare_stack *stack = &stacks->all[thread_buffer->last_spare_stack % SPARE_STACKS];
    COMPUTED_ONCE(stack);
    store_relaxed(&thread_buffer->is_on_detour, true);
    if (spare_stack_try(stack, detour_owner(thread_buffer), detour_open_bytes(thread_buffer))) {
        // After that swap, either this sees the flag or its setter sees `is_on_detour`.
        if (__builtin_expect(stack->start < frame && !load_relaxed(&agent->settings.holds_signals),
                             1))
            return stack;
        spare_stack_release(stack);
    }
    store_release(&thread_buffer->is_on_detour, false);
    return NULL;
}

static inline void detour_end_quickly(struct spare_stack *stack,
                                      struct thread_buffer *thread_buffer)
{
    spare_stack_release(stack);
    store_release(&thread_buffer->is_on_detour, false);
}

// Fails if there is no stack to be had.
static inline bool detour_begin(struct detour *detour, const struct agent *agent,
                                struct thread_buffer *thread_buffer, uint64_t frame)
{
    detour->stack = detour_begin_quickly(agent, thread_buffer, frame);
    detour->holds_signals = false;
    return detour->stack || detour_begin_slowly(detour, agent, thread_buffer, frame);
}

static inline void detour_end(const struct detour *detour, struct thread_buffer *thread_buffer)
{
    spare_stack_release(detour->stack);
    if (detour->holds_signals)
        runtime_release_signals(&detour->mask);
    else
        store_release(&thread_buffer->is_on_detour, false);
}

// Before sigaltstack(), with its first argument. The new stack may be a part of the thread's own.
void detour_note_alternate_stack(const struct agent *agent, struct thread_buffer *thread_buffer,
                                 uint64_t argument);
