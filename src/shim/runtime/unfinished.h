// Knows what a formatter must keep away from: objects that are being constructed or destroyed, and
// statics that are being initialised, in any thread.
//
// A call that leaves memory unfinished opens a *span* over it, and its return closes that. A span
// belongs to the stack slot of the call's return address, as a return record does. One that an
// exception has left is closed at the catch; after a longjmp, when the slot is found to hold
// something else.
#pragma once

#include "shim/runtime/process.h"

// Whether this call needs a span.
bool unfinished_is_made_by(const struct shim_function *function, const struct hit *hit);
// The call must return through a thunk. A tail call adds to the spans of its slot.
void unfinished_open(const struct shim_function *function, const struct hit *hit,
                     bool is_tail_call);
void unfinished_close(uint64_t frame);
// The thread has caught an exception, and `frame` is just below the function that did.
void unfinished_close_below(uint64_t frame);

// Counts the initialisations of local statics that begin, or with -1 end.
void unfinished_count_static(int32_t change);

// Whether a formatter may run on these bytes. `vtid` is the calling thread.
bool unfinished_allows(uint64_t address, uint32_t size, int32_t vtid);
