// Appends events to a thread buffer, which is a chain of sub-buffers. abi/pool.h has the protocol.
#pragma once

#include "agent/runtime.h"

// Adds an empty sub-buffer to the chain, unless a signal handler has moved the cursor from `cursor`
// meanwhile. Returns false if there is none to be had.
bool buffer_advance(struct agent *agent, struct thread_buffer *thread_buffer, uint64_t cursor);

// Drops the pin that a signal handler set when it interrupted the writer at `cursor`.
void buffer_unpin(struct thread_buffer *thread_buffer, uint32_t cursor);

// Has a flight recorder spare the thread's newest event, the call's entry, until it is dropped.
void buffer_keep_entry(const struct agent *agent, const struct thread_buffer *thread_buffer,
                       struct trigger_call *call);
void buffer_drop_entry(const struct agent *agent, struct trigger_call *call);

static inline uint32_t buffer_largest_event(const struct agent *agent)
{
    return agent->settings.buffer_bytes - (uint32_t)sizeof(struct buffer_header) - 1;
}

// Reserves `size` bytes in one sub-buffer, at most buffer_largest_event(). Returns their offset, or
// 0 if there is no room.
static inline uint32_t buffer_open(struct agent *agent, struct thread_buffer *thread_buffer,
                                   uint32_t size)
{
    uint32_t buffer_bytes = agent->settings.buffer_bytes;
    for (;;) {
        uint64_t cursor = load_relaxed(&thread_buffer->cursor);
        uint64_t place = cursor % CURSOR_ONE_EVENT;
        if (place && place < (uint64_t)buffer_bytes * agent->settings.buffer_count &&
            ((place + size) ^ place) < buffer_bytes) {
            if (cpu_swap_local(&thread_buffer->cursor, cursor, cursor | CURSOR_OPEN))
                return (uint32_t)cursor;
        } else if (!buffer_advance(agent, thread_buffer, cursor)) {
            return 0;
        }
    }
}

// Commits the first `size` bytes of what buffer_open() reserved. It fails if a signal handler has
// recorded an event meanwhile, and the caller must start over.
static inline bool buffer_commit(struct thread_buffer *thread_buffer, uint32_t cursor,
                                 uint32_t size)
{
    uint64_t counted = load_relaxed(&thread_buffer->cursor) & -CURSOR_ONE_EVENT;
    // Pairs with the tracer's acquire in thread_buffer_drain().
    if (cpu_swap_local(&thread_buffer->cursor, counted | CURSOR_OPEN | cursor,
                       counted + (size ? CURSOR_ONE_EVENT : 0) + cursor + size))
        return true;
    buffer_unpin(thread_buffer, cursor);
    return false;
}
