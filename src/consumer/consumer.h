// The thread that drains every pool into the sink. It polls, since a traced thread makes no system
// call to wake it, at a pace that follows the traffic.
//
// The session's own thread touches the packetizer, the sink and the list of pools only with the
// consumer held. It alone adds and removes pools, so it may read the list at any time.
#pragma once

#include "consumer/pool.h"

#include <pthread.h>

// Other events for the sink, such as the kernel's. It runs with the consumer held.
struct feed {
    void (*poll)(struct feed *feed, enum sweep sweep);
};

struct consumer {
    struct packetizer packetizer;
    vec(struct pool_reader *) pools;
    vec(struct feed *) feeds;
    int wake_fd; // an eventfd: a mailbox has been filled
    uint64_t flush_interval_ns;

    pthread_t thread;
    pthread_mutex_t lock;
    int waiters;
    bool is_running, is_expecting;
};

MUST_USE struct error *consumer_init(struct consumer *consumer, struct sink *sink,
                                     bool uses_counter, uint64_t flush_interval_ns);
MUST_USE struct error *consumer_start(struct consumer *consumer);
void consumer_stop(struct consumer *consumer);
void consumer_fini(struct consumer *consumer);

struct consumer *consumer_hold(struct consumer *consumer);
void consumer_release(struct consumer **consumer);
// Holds the consumer until the end of the scope.
#define HOLD_CONSUMER(which)                                                                       \
    __attribute__((cleanup(consumer_release), unused)) struct consumer *held_ = consumer_hold(which)

// Sweeps every pool and feed, and flushes the sink. The consumer must be held.
void consumer_flush(struct consumer *consumer, enum sweep sweep);

// Has it look more often for a while, as a request is likely to come.
void consumer_expect_request(struct consumer *consumer);
