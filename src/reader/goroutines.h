// Pairs the events of goroutines. Each has one stack, and an event announces each unwinding, so
// nothing is inferred. A goroutine has a `struct thread` only while it has open calls.
#pragma once

#include "reader/cursor.h"
#include "reader/pairing_state.h"

// Takes an event of goroutine `id`, which the thread `host` is running.
void goroutines_feed(struct pairing *pairing, const struct thread *host, uint64_t id,
                     const struct cursor *cursor);

// Closes the calls of all goroutines of the process.
void goroutines_end(struct pairing *pairing, struct process *process, enum ending_kind kind,
                    uint64_t time_ns);
