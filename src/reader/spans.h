// The spans that nest on a thread (event/span.h). They are on its stack among the calls, with a
// frame just inside the call around them, but they end only by events of their own.
//
// A span may start in a call that returns before it ends, or end in one that began inside it.
// Whichever is in the way is then interrupted (reader/stack.h), and goes on at once.
#pragma once

#include "reader/cursor.h"
#include "reader/pairing_state.h"

void spans_feed(struct pairing *pairing, struct thread *thread, const struct cursor *cursor);

// Comes after any event that may have interrupted a span, or left an abandoned one on top.
void spans_settle(struct pairing *pairing, struct thread *thread, const struct cursor *cursor);
