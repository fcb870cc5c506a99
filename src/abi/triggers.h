// Triggers: how a probe has the flight recorder's contents kept until the tracer has written them.
//
// A trigger only counts `fired` up, and the value that this had is the trigger's *epoch*. Each
// sub-buffer is stamped with the count at its start. A thread reuses no sub-buffer of an epoch that
// has ended until the tracer has counted `saved` past it. Meanwhile it takes further sub-buffers
// from the pool, and overwrites those. So nobody waits, and a snapshot does not depend on when the
// tracer runs.
#pragma once

#include <stdint.h>

// The triggers that can wait for the tracer, and so the most that a rate can allow at once.
enum { TRIGGER_SLOTS = 64 };

// How many sub-buffers a thread keeps beyond its newest, for the entries of calls that may trigger.
enum { TRIGGER_ENTRY_BUFFERS = 4 };

struct trigger {
    uint64_t ticks;       // no event of the snapshot is later
    uint64_t duration_ns; // of the call, or DURATION_UNKNOWN
    int32_t pid, tid, vpid, vtid;
    uint32_t id;     // of the call's return
    uint32_t number; // its epoch plus one, which is written last
};
_Static_assert(sizeof(struct trigger) == 40, "shared layout");

struct triggers {
    // The tracer writes these. At most `most` triggers may fire in any `period_ns`.
    uint64_t period_ns;
    uint32_t most;
    uint32_t saved;

    // The agent writes these.
    uint32_t fired, unused;
    uint64_t longest_ns; // of all calls that were put to a condition
    uint8_t own_cache_line[32];
    uint64_t suppressed;
    struct trigger slots[TRIGGER_SLOTS]; // by epoch, modulo their count
};
_Static_assert(sizeof(struct triggers) == 72 + TRIGGER_SLOTS * 40, "shared layout");

// Epochs and the sequence numbers of sub-buffers wrap around.
static inline int counter_is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}
