// Appends events to a thread buffer, by the protocol in abi/pool.h.
#pragma once

#include "agent/runtime.h"

// Gives the thread buffer a buffer with room, if it can. `cursor` is what the caller saw.
bool buffer_advance(struct agent *agent, struct thread_buffer *thread_buffer, uint64_t cursor);

// For a writer that a signal handler took the buffer from.
void buffer_unpin(struct thread_buffer *thread_buffer, uint32_t cursor);

static inline uint32_t buffer_largest_event(const struct agent *agent)
{
    return agent->settings.buffer_bytes - (uint32_t)sizeof(struct buffer_header) - 1;
}

// Opens `size` bytes, at most buffer_largest_event(). Returns their offset, or 0 if there is no
// room.
static inline uint32_t buffer_open(struct agent *agent, struct thread_buffer *thread_buffer,
                                   uint32_t size)
{
    uint32_t buffer_bytes = agent->settings.buffer_bytes;
    for (;;) {
        uint64_t cursor = load_relaxed(&thread_buffer->cursor);
        if (cursor && cursor < (uint64_t)buffer_bytes * agent->settings.buffer_count &&
            ((cursor + size) ^ cursor) < buffer_bytes) {
            if (cpu_swap_local(&thread_buffer->cursor, cursor, cursor | CURSOR_OPEN))
                return (uint32_t)cursor;
        } else if (!buffer_advance(agent, thread_buffer, cursor)) {
            return 0;
        }
    }
}

// Keeps the first `size` bytes of what was opened. If it fails, the caller must start over.
static inline bool buffer_commit(struct thread_buffer *thread_buffer, uint32_t cursor,
                                 uint32_t size)
{
    // Pairs with the tracer's acquire in thread_buffer_drain().
    if (cpu_swap_local(&thread_buffer->cursor, cursor | CURSOR_OPEN, cursor + size))
        return true;
    buffer_unpin(thread_buffer, cursor);
    return false;
}
