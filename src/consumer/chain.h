// Walks a thread buffer's chain of sub-buffers (abi/pool.h), while its thread may be changing it.
#pragma once

#include "consumer/pool_reader.h"

// The events in one sub-buffer.
struct buffer_span {
    struct buffer_header header;
    uint32_t start, end; // of the sub-buffer, and of its events
    uint8_t *copy;       // from the sub-buffer's start, if the thread may be overwriting it
};

struct buffer_spans {
    VEC_OF(struct buffer_span); // newest first
};

void buffer_spans_fini(struct buffer_spans *spans);
#define scoped_buffer_spans __attribute__((cleanup(buffer_spans_fini))) struct buffer_spans

static inline uint32_t chain_start_of(const struct pool_reader *reader, uint32_t offset)
{
    return offset & ~(reader->geometry.buffer_bytes - 1);
}

// Walks back from the cursor to what has been read, or with `is_whole` as far as the chain goes.
// Says whether the chain makes sense.
bool chain_find_spans(const struct pool_reader *reader,
                      const struct thread_buffer_reader *thread_buffer, bool is_whole,
                      struct buffer_spans *spans);

// Leaves out all from the first event that is later than the reader's `until_ticks`.
void chain_cut_spans(const struct pool_reader *reader,
                     const struct thread_buffer_reader *thread_buffer,
                     const struct packetizer *packetizer, struct buffer_spans *spans);
