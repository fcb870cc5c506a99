// Closes the calls that an exception or a longjmp leaves, on the event that announces it.
#pragma once

#include "reader/cursor.h"
#include "reader/pairing_state.h"

// The frame at which an EVENT_UNWIND lands. False if the event does not have it.
bool unwinding_read_target(const struct event *event, uint64_t *frame);

// Takes an EVENT_UNWIND of a real thread.
void unwinding_feed(struct pairing *pairing, struct thread *thread, const struct cursor *cursor);
