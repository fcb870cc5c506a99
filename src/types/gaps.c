#include "types/gaps.h"

#include <string.h>

struct gaps gaps_from(struct gaps gaps, uint64_t offset)
{
    return offset < gaps.size
               ? (struct gaps){gaps.is_missing + offset, gaps.size - offset, gaps.has_doubt}
               : (struct gaps){.has_doubt = gaps.has_doubt};
}

bool gaps_overlap(struct gaps gaps, uint64_t offset, uint64_t size)
{
    gaps = gaps_from(gaps, offset);
    return gaps.size && memchr(gaps.is_missing, true, size < gaps.size ? size : gaps.size);
}

uint64_t gaps_mask(struct gaps gaps)
{
    uint64_t mask = 0;
    for (uint64_t i = 0; i < gaps.size && i < 64; i++)
        mask |= (uint64_t)gaps.is_missing[i] << i;
    return mask;
}

struct gaps gaps_of_mask(struct arena *arena, uint64_t mask)
{
    if (!mask)
        return (struct gaps){0};
    bool *is_missing = arena_alloc(arena, 64, sizeof(bool));
    for (unsigned i = 0; i < 64; i++)
        is_missing[i] = mask >> i & 1;
    return (struct gaps){is_missing, .size = 64};
}
