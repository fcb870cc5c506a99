// The state of reader/pairing.h, which the files below it share.
#pragma once

#include "reader/call_set.h"
#include "reader/observer.h"

// A call that a forked child inherited is looked for on the stacks of this many threads, the first
// that appeared.
enum { PAIRING_ANCESTOR_THREADS = 64 };

// Zeroed but for the first group of fields, it is ready.
struct pairing {
    struct observer *observer;
    // Optional. Gives the `late_returns` of an earlier pass over the same events, which settles
    // whether a call that is left was unwound. It is asked at the first doubt, if there is one.
    const struct call_set *(*foresee)(void *context);
    void *foresee_context;
    // Optional. Collects the calls that go on after being left: 2 * the number of each, and also
    // that plus 1 if an exception or a longjmp had left it.
    struct call_set *late_returns;

    const struct call_set *foreseen;
    uint64_t call_count;
    bool lacks_start;             // the oldest events of all threads were overwritten
    vec(struct thread *) threads; // goroutines too
    vec(struct thread *) idle_goroutines;
    vec(struct thread *) spare_threads; // those of `threads` that have ended
    vec(struct process *) processes;
    struct map processes_by_id; // the latest that had each
};
