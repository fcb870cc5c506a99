// Random cases that are the same in every run.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static unsigned short random_state[3] = {0x6772, 0x6166, 0x74};

static inline uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)jrand48(random_state);
    return high << 32 | (uint32_t)jrand48(random_state);
}

static inline uint32_t random_below(uint64_t limit)
{
    return (uint32_t)((random_bits() >> 32) * limit >> 32);
}

static inline bool random_one_in(uint32_t count)
{
    return random_below(count) == 0;
}

// Mostly where arithmetic has its edges: small, or near a power of two, and of either sign.
static inline uint64_t random_number(void)
{
    uint64_t number = random_bits();
    if (random_one_in(2))
        number = random_one_in(2) ? 1ULL << number % 64 : 1;
    else
        number >>= random_below(64);
    number = number + random_below(3) - 1;
    return random_one_in(3) ? -number : number;
}

// `usual`, times $GRAFT_TEST_ROUNDS if that is set.
static inline size_t random_rounds(size_t usual)
{
    const char *factor = getenv("GRAFT_TEST_ROUNDS");
    return factor ? usual * strtoul(factor, NULL, 10) : usual;
}
