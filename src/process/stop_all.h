// Stops every thread of a process for a moment, so that its code can be patched.
#pragma once

#include "base/vec.h"
#include "process/maps.h"
#include "process/tracee.h"

// An address at which a thread will resume: its program counter, or one saved in a signal frame.
struct position {
    uint64_t pc;
    size_t thread;    // an index into `threads`
    uint64_t pc_addr; // where a signal frame holds `pc`; 0 if it is in the register
    uint64_t rewind;  // how far before `pc` an interrupted system call may restart
    uint64_t sp;
};

// A zeroed one holds nothing.
struct stop_all {
    vec(struct tracee) threads;
    vec(struct position) positions;
    int memory_fd; // borrowed
};

// `maps` need not be fresh; it bounds the search of the stacks. Call stop_all_end() even after an
// error.
MUST_USE struct error *stop_all_begin(struct stop_all *stopped, pid_t pid, int memory_fd,
                                      const struct maps *maps);
void stop_all_end(struct stop_all *stopped);
#define scoped_stop_all __attribute__((cleanup(stop_all_end))) struct stop_all

MUST_USE struct error *stop_all_move(struct stop_all *stopped, struct position *position,
                                     uint64_t pc);

// Whether `position` is in the frame of a signal handler that has returned, which the search of a
// stack can come across. It works only where handlers block every signal, as Go's do.
bool stop_all_is_stale(const struct stop_all *stopped, const struct position *position);
// Whether the instruction at `position` may have raised a signal that its handler has yet to deal
// with.
bool stop_all_may_have_faulted(const struct stop_all *stopped, const struct position *position);
