// The threads and processes that a pairing knows, by their ids.
//
// No event says that a thread has ended. A live session asks the kernel instead, and reuses what it
// kept for those that have, so its memory follows how many run at once.
#pragma once

#include "reader/pairing_state.h"

// Adds the thread if it is new. `origin` keeps the threads of different traces apart.
struct thread *threads_find(struct pairing *pairing, uint32_t origin, const struct thread_ids *ids,
                            uint64_t time_ns);

// Notes which threads and processes have ended, and lets go of those whose events have all been
// fed, closing their calls as unfinished. All events before `fed_ns` must have been. `find_end`
// gives a time by which a thread, or for tid 0 a process, had ended; or 0 if it has not.
void threads_reap(struct pairing *pairing, uint64_t fed_ns,
                  uint64_t (*find_end)(int32_t pid, int32_t tid));

// Their calls must have been closed.
void threads_fini(struct pairing *pairing);
