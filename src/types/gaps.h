// The bytes of an object that its caller may never have filled.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

// A zeroed one has none, and there are none beyond `size`.
struct gaps {
    const bool *is_missing;
    uint64_t size;
    bool has_doubt; // other bytes are likely to be filled, but may not be
};

// Those of the part that starts at `offset`.
struct gaps gaps_from(struct gaps gaps, uint64_t offset);
bool gaps_overlap(struct gaps gaps, uint64_t offset, uint64_t size);
// A bit for each of the first 64 bytes.
uint64_t gaps_mask(struct gaps gaps);
struct gaps gaps_of_mask(struct arena *arena, uint64_t mask);
