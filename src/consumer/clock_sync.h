// Turns the agent's ticks into CLOCK_MONOTONIC nanoseconds.
//
// The mapping is a chain of straight segments. Each is fixed when it begins, starts where the last
// one ends and leans towards the real clock. So a tick always gives the same time, on whichever
// thread and however late it is converted, and a later tick never gives an earlier time.
#pragma once

#include "abi/agent.h"
#include "base/vec.h"

#include <stdbool.h>

struct segment {
    uint64_t ticks, ns;
    uint64_t scale; // nanoseconds per 2^56 ticks, so that the upper half of one product is the time
    uint64_t length_ticks;
};

struct clock_sync {
    bool uses_counter; // else the agent's ticks are nanoseconds already
    uint64_t first_ticks, first_ns;
    vec(struct segment) segments;
};

void clock_sync_init(struct clock_sync *clock_sync, bool uses_counter);
void clock_sync_fini(struct clock_sync *clock_sync);

uint64_t clock_sync_ticks(const struct clock_sync *clock_sync);
// A rough figure, which is enough for time-outs.
uint64_t clock_sync_ticks_per_ms(const struct clock_sync *clock_sync);
// As in struct agent_settings. It is within 0.02%.
uint64_t clock_sync_ns_per_tick(const struct clock_sync *clock_sync);

// The segment that holds `ticks`. Fails if they lie before graft's start or in the future.
bool clock_sync_find(struct clock_sync *clock_sync, uint64_t ticks, struct segment *segment);

static inline uint64_t clock_sync_convert(const struct segment *segment, uint64_t ticks)
{
    return segment->ns +
           (uint64_t)((unsigned __int128)((ticks - segment->ticks) << 8) * segment->scale >> 64);
}
