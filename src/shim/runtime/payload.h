// Tests an event against its filter and makes its payload, with the agent's own code.
#pragma once

#include "shim/runtime/output.h"
#include "shim/runtime/scratch.h"

// Fills in a thread buffer, from which the agent's code learns of the thread. It has no sub-buffers
// here.
void payload_init_thread_buffer(struct thread_buffer *thread_buffer, int32_t tid);

// Opens the cursor, so that another thread's withdrawal waits for this one (agent/withdrawal.h).
// Returns the cursor to close with: a signal handler may find it open, and must leave it so.
static inline uint64_t payload_open_thread_buffer(struct thread_buffer *thread_buffer)
{
    uint64_t before = load_relaxed(&thread_buffer->cursor);
    uint64_t after = before & CURSOR_OPEN ? before : (uint32_t)(before + 1);
    store_relaxed(&thread_buffer->cursor, after | CURSOR_OPEN);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return after;
}

static inline void payload_close_thread_buffer(struct thread_buffer *thread_buffer, uint64_t cursor)
{
    store_release(&thread_buffer->cursor, cursor); // pairs with withdrawal.c
}

// Call this before payload_make(). The cursor must be open from here until the payload is made.
bool payload_passes_filter(struct scratch *scratch, struct thread_buffer *thread_buffer,
                           const struct occurrence *occurrence);
// Fills `scratch->payload`, and returns its size.
uint32_t payload_make(struct scratch *scratch, const struct occurrence *occurrence);
