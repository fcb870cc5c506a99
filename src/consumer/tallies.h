// Reads the rows of ACTION_TALLY (abi/tally.h), and gives the sink what they have gained. Like all
// of the pool they are input from the traced program, and are checked as such.
#pragma once

#include "consumer/packetizer.h"
#include "consumer/pool.h"

// What has been read of one thread's rows. A zeroed one has read nothing.
struct tally_reader {
    vec(struct seen_row) rows;
    uint32_t newest_row;
};

// A thread of a pool that has a tally area.
struct tally_source {
    struct pool *pool;
    const struct pool_geometry *geometry;
    uint32_t index; // of its thread buffer
    struct thread_ids thread;
};

// Returns false if the rows make no sense. With `is_last` it looks at every counter, since the
// thread may have been killed between two of them.
bool tallies_read(struct tally_reader *reader, const struct tally_source *source,
                  struct packetizer *packetizer, bool is_last);
// Frees the chunks of a dead thread.
void tallies_free(const struct tally_source *source);
void tally_reader_fini(struct tally_reader *reader);
