#include "types/gaps.h"

#include <string.h>

struct gaps gaps_from(struct gaps gaps, uint64_t offset)
{
    return offset < gaps.size ? (struct gaps){gaps.is_missing + offset, gaps.size - offset}
                              : (struct gaps){0};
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
