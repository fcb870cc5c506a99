// Turns events, in order of time, into calls for an observer.
//
// A return pairs with the open entry of its frame in its process, whatever thread made that.
// An event announces most exceptions and longjmps. The others, and changes of stack, are inferred
// from the frames. That decides only how calls nest and are labelled: one that is wrongly given up
// still gets its return.
//
// Nothing is inferred on a goroutine. It has one stack, and an event announces each unwinding.
#pragma once

#include "reader/call_set.h"
#include "reader/cursor.h"
#include "reader/observer.h"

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
    vec(struct thread *) threads; // goroutines too
    vec(struct thread *) idle_goroutines;
    struct map threads_by_ids, processes;
};

// `origin` keeps the threads of different traces apart.
struct thread *pairing_thread(struct pairing *pairing, uint32_t origin,
                              const struct thread_ids *ids, uint64_t time_ns);

// Takes the cursor's event, and those after it up to `until_ns`. Says whether any are left.
bool pairing_feed(struct pairing *pairing, struct thread *thread, struct cursor *cursor,
                  uint64_t until_ns);

// Events of the thread are missing here, so none of its open calls can be trusted to pair.
void pairing_break(struct pairing *pairing, struct thread *thread, uint64_t time_ns);
// The call that is open at `frame` has ended unseen.
void pairing_give_up(struct pairing *pairing, struct thread *thread, uint64_t frame,
                     uint64_t time_ns);
// The thread's process runs a new program.
void pairing_exec(struct pairing *pairing, struct thread *thread, uint64_t time_ns);
// Closes all that is open.
void pairing_finish(struct pairing *pairing, uint64_t time_ns);

void pairing_fini(struct pairing *pairing);
