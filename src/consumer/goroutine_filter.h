// Takes back the unwanted calls of goroutines, whose entries and returns may lie in any lanes of a
// pool. A sweep first gathers what all lanes have. Their events are then judged in order of time,
// up to the start of that sweep: a goroutine does not move while it is inside a probe, so none of
// its earlier events can be missing by then.
//
// An entry whose fate is open holds back all that follows it in the pool, so that a live reader
// gets each goroutine's events in order. That takes at most SIFTING_MOST_HELD_BYTES.
#pragma once

#include "base/strbuf.h"
#include "consumer/stack_filter.h"

// Events of a lane, and then a loss.
struct go_run {
    struct strbuf events;
    uint64_t lost;
};

struct go_runs {
    VEC_OF(struct go_run);
};

// What one lane has in the sieve.
struct go_lane {
    int32_t pid;
    struct go_runs gathered;
    size_t judged_runs, judged_bytes; // of those, and of the next one
    size_t held_count;
    struct go_runs passed;   // for the lane's reader to take
    uint64_t cut;            // events that are missing after the last one held
    uint64_t overwritten_ns; // the time of its first event after any that were overwritten
    bool is_after_overwriting;
};

// A zeroed one is empty.
struct go_sieve {
    vec(struct go_lane *) lanes;
    struct map goroutines; // those that have open calls
    struct goroutine_calls *spare;
    struct held_event *oldest, *newest;
    size_t held_bytes;
    uint64_t passed_ns; // all that is earlier has been passed
    struct segment segment;
};

void go_sieve_fini(struct go_sieve *sieve);

// The sieve owns its lanes. One can be removed once it is empty.
struct go_lane *go_sieve_add_lane(struct go_sieve *sieve, int32_t pid);
void go_sieve_remove_lane(struct go_sieve *sieve, struct go_lane *lane);

static inline bool go_lane_is_empty(const struct go_lane *lane)
{
    return !lane->gathered.count && !lane->held_count && !lane->passed.count;
}

// As packer_add().
bool go_sieve_gather(struct go_sieve *sieve, struct go_lane *lane, struct packer *packer,
                     const uint8_t *raw, size_t size, uint64_t *count);
void go_sieve_gather_loss(struct go_lane *lane, uint64_t count, bool is_overwritten);

// All events before `until_ns` have been gathered. For UINT64_MAX it keeps all open calls.
void go_sieve_judge(struct go_sieve *sieve, struct packer *packer, uint64_t until_ns);

void go_runs_fini(struct go_runs *runs);
