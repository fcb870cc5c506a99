// Reads one thread buffer of a pool: follows its chain of buffers, and frees those that are done
// with.
#pragma once

#include "consumer/pool_reader.h"

void thread_buffer_reader_fini(struct thread_buffer_reader *thread_buffer);

bool thread_buffer_has_full(const struct pool_reader *reader,
                            const struct thread_buffer_reader *thread_buffer);

// Returns how many buffers it has freed. Marks the pool as damaged if the thread buffer makes no
// sense.
size_t thread_buffer_drain(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                           struct packetizer *packetizer, enum sweep sweep);

// Packs what has come through the pool's `goroutine_filter`.
void thread_buffer_take_passed(struct pool_reader *reader,
                               struct thread_buffer_reader *thread_buffer,
                               struct packetizer *packetizer);

// Reports the unread events of a dead thread as lost.
void thread_buffer_discard(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                           struct packetizer *packetizer);
// Frees all that a dead thread still has.
void thread_buffer_free_chain(struct pool_reader *reader,
                              struct thread_buffer_reader *thread_buffer);

// Whether a count that only grows can have gone from `before` to `now`.
static inline bool thread_buffer_is_plausible(uint64_t now, uint64_t before)
{
    return now - before < 1ULL << 44;
}
