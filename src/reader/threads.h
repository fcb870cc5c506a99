// The threads and processes that a pairing knows, by their ids.
#pragma once

#include "reader/pairing_state.h"

// Adds the thread if it is new. `origin` keeps the threads of different traces apart.
struct thread *threads_find(struct pairing *pairing, uint32_t origin, const struct thread_ids *ids,
                            uint64_t time_ns);

// Their calls must have been closed.
void threads_fini(struct pairing *pairing);
