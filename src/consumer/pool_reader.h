// What the consumer's thread has read of one pool. No other thread sees this.
#pragma once

#include "consumer/call_filter.h"
#include "consumer/goroutine_filter.h"
#include "consumer/pool.h"
#include "consumer/tallies.h"

enum sweep {
    SWEEP_FULL_BUFFERS,
    SWEEP_ALL,      // and looks for dead threads; a flight recorder keeps its events
    SWEEP_TALLIES,  // and reads the counters of ACTION_TALLY
    SWEEP_SNAPSHOT, // a flight recorder's too
    SWEEP_LAST,
};

// Events may then be of classes that are newer than the sweep, which reads no more and starts over.
static inline bool sweep_is_outdated(const struct packetizer *packetizer, enum sweep sweep)
{
    return sweep != SWEEP_LAST && class_registry_has_news(&packetizer->registry);
}

// What has been read of one thread buffer.
struct thread_buffer_reader {
    uint32_t index;
    struct thread_buffer *thread_buffer;
    struct thread_ids thread;
    bool is_known; // `thread` is set
    bool is_dead;
    bool is_read_out;            // it has had its last sweep
    uint32_t position, sequence; // in the chain of buffers; 0 before the first
    uint64_t last_ns;
    uint64_t absent_ticks; // when the pool was last seen without it
    uint64_t lost, events; // accounted for so far
    vec(uint32_t) pinned;  // buffers that have been read, but can't be freed yet
    struct call_filter call_filter;
    struct tally_reader tallies;
    struct goroutine_queue *go; // if set, events go through the pool's `goroutine_filter` first
};

struct pool_reader {
    struct shared_pool *shared;
    struct pool *pool; // these two are copies of the shared pool's
    struct pool_geometry geometry;
    vec(struct thread_buffer_reader) thread_buffers;
    struct goroutine_filter goroutine_filter;
    uint64_t thread_buffers_seen[POOL_THREAD_BUFFERS / 64];
    size_t thread_buffers_at_last_check;
    uint64_t lost;
    uint64_t filtered, too_quick; // of the pool's rejections, those in the totals
    uint64_t swept_ticks;         // when the last sweep began
    uint64_t unanswered;          // the pool's, as of then
    uint64_t cost_samples;        // taken so far
    uint32_t requests;
    uint32_t buffer_limit;
    uint32_t unannounced; // sub-buffers that are free, and that no thread was woken for
    bool is_damaged;
    uint64_t until_ticks;    // while a trigger's snapshot is taken: when it fired; else 0
    uint32_t saved_triggers; // these three are consumer/snapshots.c's
    uint64_t suppressed_triggers;
    uint64_t trigger_seen_ns; // when it first saw a trigger that is still being described, or 0
    pid_t exec_pid;           // a process whose next packet is the first of a new program, or 0
};
