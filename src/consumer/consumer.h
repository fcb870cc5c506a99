// The thread that drains every pool into the sink. It polls, since a traced thread makes no system
// call to wake it, at a pace that follows the traffic.
//
// The session's own thread touches the packer, the sink and the list of pools only with the
// recorder held. It alone adds and removes pools, so it may read the list at any time.
#pragma once

#include "consumer/pool.h"

#include <pthread.h>

// Other events for the sink, such as the kernel's. It runs with the recorder held.
struct feed {
    void (*poll)(struct feed *feed, enum sweep sweep);
};

struct recorder {
    struct packer packer;
    vec(struct pool_reader *) pools;
    vec(struct feed *) feeds;
    int wake_fd; // an eventfd: a mailbox has been filled
    uint64_t flush_interval_ns;

    pthread_t thread;
    pthread_mutex_t lock;
    int waiters;
    bool is_running, is_expecting;
};

MUST_USE struct error *recorder_init(struct recorder *recorder, struct sink *sink,
                                     bool uses_counter, uint64_t flush_interval_ns);
MUST_USE struct error *recorder_start(struct recorder *recorder);
void recorder_stop(struct recorder *recorder);
void recorder_fini(struct recorder *recorder);

struct recorder *recorder_hold(struct recorder *recorder);
void recorder_release(struct recorder **recorder);
// Holds the recorder until the end of the scope.
#define HOLD_RECORDER(which)                                                                       \
    __attribute__((cleanup(recorder_release), unused)) struct recorder *held_ = recorder_hold(which)

// Sweeps every pool and feed, and flushes the sink. The recorder must be held.
void recorder_flush(struct recorder *recorder, enum sweep sweep);

// Has it look more often for a while, as a request is likely to come.
void recorder_expect_request(struct recorder *recorder);
