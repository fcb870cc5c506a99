// The loop of the consumer's thread, and the state that it shares with the session's thread, whose
// side is consumer/consumer.h.
#pragma once

#include "consumer/kernel_events.h"
#include "consumer/snapshots.h"
#include "consumer/sweep.h"
#include "consumer/totals.h"

#include <pthread.h>

enum job_kind {
    JOB_ADD_POOL,
    JOB_DRAIN_POOL,
    JOB_REMOVE_POOL,
    JOB_SKIPPED,
    JOB_UNTRACED,
    JOB_THREAD_FILTER,
    JOB_FLUSH,
    JOB_STOP,
};

struct consumer_job {
    enum job_kind kind;
    union {
        struct shared_pool *pool;
        struct skipped skipped;
        struct untraced untraced;
        struct thread_predicate *filter;
        enum sweep sweep;
        bool finishes_sink;
    };
};

struct job_queue {
    VEC_OF(struct consumer_job);
    struct arena texts;
};

struct consumer {
    uint64_t flush_interval_ns, tally_interval_ns;
    int wake_fd;
    struct kernel_events *kernel_events; // or NULL
    bool is_expecting;                   // atomic

    // The consumer's thread alone, while it runs.
    struct packetizer packetizer;
    struct map readers; // a shared pool -> its reader
    struct thread_predicate *thread_filter;
    struct snapshots snapshots;
    uint64_t jobs_taken_ns;                      // it knows of every pool that had an event by then
    uint64_t interval_start_ns, interval_due_ns; // of the tallies; 0 before the first pool

    // Both threads. The lock is held only to copy these.
    pthread_mutex_t lock;
    pthread_cond_t has_jobs;
    struct job_queue jobs;
    uint64_t jobs_given, jobs_done;
    vec(struct shared_pool *) drained;
    struct snapshot_notes snapshot_notes;
    struct event_totals totals;
    const struct error *sink_error;
    uint64_t turn_ns; // when it last began a turn of its loop
    bool has_ended;

    // The session's thread alone.
    pthread_t thread;
    bool is_running;
    clockid_t processor_clock;
    uint64_t processor_ns, read_ns; // its processor time, and when that was read
    uint64_t idle_ns;               // for how long that has not changed
    uint64_t busy_processor_ns;     // as of the last consumer_is_busy()
};

void loop_free_jobs(struct job_queue *jobs);

// The thread's function. It takes the `struct consumer`, and returns after JOB_STOP.
void *loop_run(void *argument);
