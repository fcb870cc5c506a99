// Holds every thread of a process for a moment, so that its code can change.
#pragma once

#include "base/vec.h"
#include "process/maps.h"
#include "process/tracee.h"

// A place from which a thread will run on: its own, or one that a signal handler will return to.
struct position {
    uint64_t pc;
    size_t thread;    // its index
    uint64_t pc_addr; // in a signal frame; 0 for the thread's own
    uint64_t rewind;  // how far before `pc` an interrupted system call may restart
    uint64_t sp;
};

// A zeroed one holds nothing.
struct stop_all {
    vec(struct tracee) threads;
    vec(struct position) positions;
    int memory_fd; // borrowed
};

// `maps` need not be fresh; it bounds the search of the stacks. End the pause even after an error.
MUST_USE struct error *stop_all_begin(struct stop_all *stopped, pid_t pid, int memory_fd,
                                      const struct maps *maps);
void stop_all_end(struct stop_all *stopped);
#define scoped_stop_all __attribute__((cleanup(stop_all_end))) struct stop_all

MUST_USE struct error *stop_all_move(struct stop_all *stopped, struct position *position,
                                     uint64_t pc);

// The search of a stack may run on into others, and find frames whose handlers have returned. This
// tells those apart in a program whose handlers block every signal, as Go's do.
bool stop_all_is_stale(const struct stop_all *stopped, const struct position *position);
// Whether the instruction there may have raised a signal that its handler has yet to deal with.
bool stop_all_may_have_faulted(const struct stop_all *stopped, const struct position *position);
