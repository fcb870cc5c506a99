// Opens and closes calls on a thread's stack once their place is known, and tells the observer.
// Tail calls share the frame, and the return, of the call that they replaced.
#pragma once

#include "reader/cursor.h"
#include "reader/pairing_state.h"
#include "reader/stack.h"

#include <string.h>

static inline __attribute__((always_inline)) struct call *
calls_push(struct thread *thread, uint64_t frame, const struct known_class *class, uint64_t number,
           uint64_t time_ns)
{
    struct call *call = stack_push(thread, frame);
    call->number = number;
    call->class = class;
    call->entry_ns = call->opened_ns = thread->last_ns = time_ns;
    call->paused_ns = call->child_ns = 0;
    call->arguments = NULL;
    call->folded = NULL;
    call->links = 0;
    call->span = 0;
    call->origin = ORIGIN_ENTERED;
    call->is_unwound = call->was_folded = call->was_cut_off = call->is_abandoned = false;
    return call;
}

static inline __attribute__((always_inline)) void calls_tell_open(struct pairing *pairing,
                                                                  struct thread *thread,
                                                                  struct call *call,
                                                                  const struct event *entry)
{
    if (pairing->observer->ops->open)
        pairing->observer->ops->open(pairing->observer, thread, call, entry);
}

static inline __attribute__((always_inline)) void calls_open(struct pairing *pairing,
                                                             struct thread *thread,
                                                             const struct event *entry,
                                                             uint64_t frame, uint16_t links)
{
    uint64_t number = ++pairing->call_count;
    struct call *call = calls_push(thread, frame, entry->class, number, entry->time_ns);
    call->links = links;
    if (pairing->observer->wants_arguments)
        call->arguments = memcpy(xrealloc(NULL, entry->size + 1, 1), entry->payload, entry->size);

    struct known_class *class = (struct known_class *)entry->class;
    class->has_repeated = class->last_number;
    class->last_number = number;
    class->last_frame = frame;
    class->last_entry_ns = entry->time_ns;
    calls_tell_open(pairing, thread, call, entry);
}

// The top call has the same frame.
void calls_open_tail(struct pairing *pairing, struct thread *thread, const struct event *entry);

// For an entry that no return will pair with.
void calls_open_and_end(struct pairing *pairing, struct thread *thread, const struct event *entry,
                        uint64_t frame);

// Whether a return of `traced` can end the top call. It is that of the first call of the frame, or
// of a tail call that may trigger a snapshot.
static inline bool calls_top_is_of(const struct thread *thread, const struct traced *traced)
{
    const struct call *top = vec_last(thread);
    for (const struct call *call = top - top->links; call <= top; call++)
        if (call->class->traced == traced)
            return true;
    return false;
}

// Ends the top call and the tail calls that share its frame.
void calls_return_from_frame(struct pairing *pairing, struct thread *thread,
                             const struct cursor *cursor);

// Opens the call that a return belongs to, whose entry is not on the stack. `span` is its number if
// it is a span that nests.
void calls_open_for_return(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor, uint64_t frame, uint64_t span);

// For a call that was entered before a fork, before tracing began, or among lost events.
void calls_return_without_entry(struct pairing *pairing, struct thread *thread,
                                const struct cursor *cursor);
