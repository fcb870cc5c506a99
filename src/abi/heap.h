// The cache of heap pages that the agent may read without the kernel (agent/heap.h). The tracer
// fills in the grants (inject/heap_grants.h), and the agent all else.
#pragma once

#include "abi/agent.h"

enum {
    HEAP_PAGE_BITS = 12,
    HEAP_ADDRESS_BITS = 47, // nothing above is granted
    HEAP_TAG_BITS = 15,     // of a page's number, which choose its tag
    HEAP_MARK_BITS = 19,    // and which choose its bit in a bitmap
    HEAP_EPOCH_SHIFT = 38,  // an epoch lies above what a tag keeps of an address
    HEAP_MAX_GRANTS = 1024,
    HEAP_NOTICES = 512,
    HEAP_NOTICE_COUNT_BITS = 64 - (HEAP_ADDRESS_BITS - HEAP_PAGE_BITS),
};

// The latest withdrawal that was made at one stack pointer. Its system call may be still to come.
struct heap_notice {
    uint64_t frame; // 0 if the notice is free
    uint64_t pages; // the number of the first, and below that their count
};

static inline struct range heap_notice_range(struct heap_notice notice)
{
    uint64_t first = notice.pages >> HEAP_NOTICE_COUNT_BITS;
    uint64_t count = notice.pages & ((1ULL << HEAP_NOTICE_COUNT_BITS) - 1);
    return (struct range){first << HEAP_PAGE_BITS, (first + count) << HEAP_PAGE_BITS};
}

// Bitmaps of pages. Pages far apart share a bit, which costs only speed. Within an epoch bits are
// only set.
struct heap_marks {
    uint64_t tainted[(1 << HEAP_MARK_BITS) / 64]; // named in a withdrawal
    uint64_t cached[(1 << HEAP_MARK_BITS) / 64];  // may have a tag
};

// Private, anonymous, readable memory, in order. The list changes only while the agent's
// `heap_turn` is odd, and within an epoch it only grows.
struct heap_grants {
    uint64_t epoch, count;
    struct range ranges[HEAP_MAX_GRANTS];
};

// Whether a thread may be reading by a tag.
enum heap_barriers { BARRIERS_UNUSED, BARRIERS_NEEDED, BARRIERS_OVER };

struct heap_cache {
    uint64_t section[4]; // the struct rseq_cs of cpu_copy_cached()
    int64_t section_at;  // from the thread pointer to where the kernel looks for that
    uint64_t last_epoch;
    uint8_t is_off;          // for good, in forks too
    uint8_t barriers;        // enum heap_barriers
    uint8_t has_lost_notice; // so only its taint tells of some withdrawal
    uint8_t keeps_taints;    // the tracer is sure to have seen that
    uint8_t unused[12];
    uint64_t tags[1 << HEAP_TAG_BITS]; // the rest of a page's number, plus one, plus the epoch
    struct heap_marks marks;
    struct heap_notice notices[HEAP_NOTICES];
    struct heap_grants grants;
};
_Static_assert(sizeof(struct heap_cache) == 80 + 408 * 1024, "shared layout");
