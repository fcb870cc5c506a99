// Joins the starts and ends that the kernel reports, on whichever processors, into events.
#pragma once

#include "kernel/classes.h"

enum moment_kind {
    MOMENT_BIRTH,
    MOMENT_NAME,
    MOMENT_ENTER,
    MOMENT_PATHS, // just before or after that
    MOMENT_EXIT,
    MOMENT_OFF,
    MOMENT_ON,
    MOMENT_END_OF_THREAD,
    MOMENT_LOSS
};

struct moment {
    uint64_t time_ns;
    pid_t pid, tid;
    enum moment_kind kind;
    int32_t number; // of a system call
    const struct event_class *class;
    uint64_t values[SYSCALL_ARGUMENTS]; // the arguments; or the result, whether it was preempted,
                                        // how many were lost, the tid of its parent, its name
    struct path_copies *paths;          // which the timeline frees
};

// A zeroed one is empty.
struct timeline {
    vec(struct moment) moments; // in any order
    struct map threads;
};

void timeline_fini(struct timeline *timeline);

// As kernel_deliver().
void timeline_deliver(struct timeline *timeline, uint64_t until_ns,
                      struct kernel_receiver *receiver);
