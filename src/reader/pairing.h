// Turns events, in order of time, into calls for an observer.
//
// A return pairs with the open entry of its frame in its process, whatever thread made that.
// An event announces most exceptions and longjmps. The others, and changes of stack, are inferred
// from the frames. That decides only how calls nest and are labelled: one that is wrongly given up
// still gets its return.
#pragma once

#include "reader/cursor.h"
#include "reader/pairing_state.h"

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
