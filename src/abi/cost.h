// How the agent and a shim measure what an event costs: a thread times some of its events, and each
// such sample stands for the events that were passed over since the last.
//
// The gaps are random, so that they fall in step with no loop. They start at nothing and widen, so
// a short run has samples too.
#pragma once

#include "abi/tuning.h"

#include <stdint.h>

enum { COST_WIDEST_GAP = 1022, COST_SAMPLES = 256 };

// A thread's own. A zeroed one is due.
struct cost_countdown {
    int16_t untimed; // events before the next sample
    uint16_t widest_gap;
};
_Static_assert(sizeof(struct cost_countdown) == 4, "shared layout");

// Draws the next gap. Returns the weight of the sample that is due now, which is its mean gap.
static inline uint32_t cost_countdown_restart(struct cost_countdown *countdown, uint64_t time)
{
    uint32_t widest = countdown->widest_gap;
    widest = widest < COST_WIDEST_GAP ? widest : COST_WIDEST_GAP;
    uint64_t random = time * HASH_MULTIPLIER >> 32;
    countdown->untimed = (int16_t)(random * (widest + 1) >> 32);
    countdown->widest_gap = (uint16_t)(widest + 1);
    return widest / 2 + 1;
}

union cost_sample {
    uint64_t word; // 0 for none
    struct {
        uint64_t ticks : 24, id : 29, weight : 10;
        uint64_t is_rejected : 1; // it left no event
    };
};
enum { COST_MOST_TICKS = (1 << 24) - 1, COST_MOST_WEIGHT = (1 << 10) - 1 };

// In the pool. The agent overwrites the oldest sample, and the tracer zeroes those that it takes.
struct cost_ring {
    uint64_t count;
    uint64_t waited_ticks; // for a sub-buffer, by all threads
    uint64_t samples[COST_SAMPLES];
};
_Static_assert(sizeof(struct cost_ring) == 16 + 8 * COST_SAMPLES, "shared layout");

struct cost_mean {
    uint64_t sum_ns, weight;
};

static inline uint64_t cost_mean_ns(const struct cost_mean *mean)
{
    uint64_t weight = __atomic_load_n(&mean->weight, __ATOMIC_RELAXED);
    return weight ? (__atomic_load_n(&mean->sum_ns, __ATOMIC_RELAXED) + weight / 2) / weight : 0;
}

// A median would hide the events that are seldom but truly slow, such as one that misses a cache.
// So this is a mean, which cuts only a sample that looks like a preemption. The first sample stands
// for itself alone, since it may have met cold pages.
static inline void cost_mean_add(struct cost_mean *mean, uint64_t sample_ns, uint64_t weight)
{
    enum { ALWAYS_PLAUSIBLE_NS = 10000, PLAUSIBLE_TIMES_MEAN = 8 };
    uint64_t mean_ns = cost_mean_ns(mean);
    uint64_t most_ns = ALWAYS_PLAUSIBLE_NS + PLAUSIBLE_TIMES_MEAN * mean_ns;
    weight = mean_ns ? weight : 1;
    __atomic_fetch_add(&mean->weight, weight, __ATOMIC_RELAXED);
    __atomic_fetch_add(&mean->sum_ns, (sample_ns < most_ns ? sample_ns : most_ns) * weight,
                       __ATOMIC_RELAXED);
}
