// A sweep is one pass of the consumer over a pool: it finds new and dead threads, and drains each
// thread buffer.
#pragma once

#include "consumer/pool_reader.h"

NEVER_NULL struct pool_reader *sweep_reader_new(struct shared_pool *pool);
void sweep_reader_free(struct pool_reader *reader);

// Returns how many buffers it has freed.
size_t sweep_pool(struct pool_reader *reader, struct packetizer *packetizer, enum sweep sweep);
