// What one of a thread's rows (abi/tally.h) has gained since it was last read.
#pragma once

#include "abi/tally.h"
#include "base/vec.h"
#include "event/stream.h"

enum tally_kind {
    TALLY_OF_CLASS,      // all calls
    TALLY_OF_KEY,        // those of them with one key
    TALLY_OF_OTHER_KEYS, // those whose keys found no room
};

struct bucket_count {
    uint32_t bucket; // see abi/histogram.h
    uint64_t count;
};

struct bucket_counts {
    VEC_OF(struct bucket_count); // in order, and none is 0
};

struct tally {
    enum tally_kind kind;
    struct thread_ids thread;
    uint32_t id; // of the entry's class, or the probe's
    // A key's payloads, which have passed payload_skip(). The return's is NULL if its class has no
    // fields, or if they were not to be had.
    const uint8_t *entry_key, *return_key;
    struct tally_counts counts;
    // Bounds on the durations. A call that ends as the row is read may be in these alone, or only
    // in `durations`.
    uint64_t min_ns, max_ns;
    struct bucket_counts durations, values;
};

static inline __int128 tally_sum(const struct tally *tally)
{
    return (__int128)(int64_t)tally->counts.sum_high * (INT64_C(1) << 32) +
           (int64_t)tally->counts.sum_low;
}
