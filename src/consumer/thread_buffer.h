// Reads one lane of a pool: follows its chain of buffers, and frees those that are done with.
#pragma once

#include "consumer/pool.h"

void lane_reader_fini(struct lane_reader *lane);

bool lane_has_full_buffers(const struct pool_reader *reader, const struct lane_reader *lane);

// Returns how many buffers it has freed. Marks the pool as damaged if the lane makes no sense.
size_t lane_drain(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer,
                  enum sweep sweep);

// Packs what has come through the pool's `go_sieve`.
void lane_take_passed(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer);

// Reports the unread events of a dead thread as lost.
void lane_discard(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer);
// Frees all that a dead thread still has.
void lane_free_buffers(struct pool_reader *reader, struct lane_reader *lane);

// Whether a count that only grows can have gone from `before` to `now`.
static inline bool lane_is_plausible(uint64_t now, uint64_t before)
{
    return now - before < 1ULL << 44;
}
