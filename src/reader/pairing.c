#include "reader/pairing.h"

#include "event/goroutine.h"
#include "event/span.h"
#include "reader/calls.h"
#include "reader/cut_off.h"
#include "reader/goroutines.h"
#include "reader/nesting.h"
#include "reader/spans.h"
#include "reader/threads.h"
#include "reader/unwinding.h"

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline))

COLD void enter_unusually(struct pairing *pairing, struct thread *thread,
                          const struct cursor *cursor)
{
    const struct event *entry = &cursor->event;
    uint64_t frame = cursor->header.frame, time_ns = entry->time_ns;
    if (!entry->class->is_entry_only && nesting_bring_to_top(pairing, thread, frame, time_ns)) {
        calls_open_tail(pairing, thread, entry);
        spans_settle(pairing, thread, cursor);
        return;
    }
    nesting_pass_by(pairing, thread, frame, time_ns);
    spans_settle(pairing, thread, cursor);
    calls_open_and_end(pairing, thread, entry, frame);
}

HOT void enter(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    uint64_t frame = cursor->header.frame;
    if (cursor->header.is_tail_call || cursor->event.class->is_entry_only) {
        enter_unusually(pairing, thread, cursor);
        return;
    }
    if (!nesting_is_plainly_inside(thread, frame)) {
        nesting_make_room(pairing, thread, frame, cursor->event.time_ns);
        spans_settle(pairing, thread, cursor);
    }
    if (thread->process->parked.count)
        stack_evict(thread, pairing->observer, frame, cursor->event.time_ns);
    calls_open(pairing, thread, &cursor->event, frame, 0);
}

COLD void return_unusually(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    uint64_t frame = cursor->header.frame;
    if (thread->count && vec_last(thread)->span)
        thread->last_ns = event->time_ns; // it is open still
    if (nesting_bring_to_top(pairing, thread, frame, event->time_ns)) {
        if (calls_top_is_of(thread, event->class->traced)) {
            thread->last_ns = event->time_ns;
            calls_return_from_frame(pairing, thread, cursor);
            return;
        }
    }
    nesting_make_room(pairing, thread, frame, event->time_ns);
    calls_return_without_entry(pairing, thread, cursor);
}

HOT void leave(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    const struct call *top = thread->count ? vec_last(thread) : NULL;
    if (!thread->count || top->frame != cursor->header.frame || top->links ||
        cursor->header.is_tail_call || top->class->traced != event->class->traced) {
        return_unusually(pairing, thread, cursor);
        spans_settle(pairing, thread, cursor);
        return;
    }
    thread->last_ns = event->time_ns;
    thread_close(thread, pairing->observer,
                 &(struct ending){ENDING_RETURNED, event->time_ns, event->time_ns, .event = event});
    if (top->arguments)
        free(top->arguments);
}

// Without its entry, nothing says which function has jumped.
static void leave_by_jump(struct pairing *pairing, struct thread *thread,
                          const struct cursor *cursor)
{
    if (!nesting_bring_to_top(pairing, thread, cursor->header.frame, cursor->event.time_ns))
        return;
    thread->last_ns = cursor->event.time_ns;
    calls_return_from_frame(pairing, thread, cursor);
}

COLD void note(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    enum event_kind kind = cursor->event.class->kind;
    if (kind == EVENT_PROBE)
        nesting_pass_by(pairing, thread, cursor->header.frame, cursor->event.time_ns);
    else if (kind == EVENT_JUMP)
        leave_by_jump(pairing, thread, cursor);
    else if (kind == EVENT_UNWIND)
        unwinding_feed(pairing, thread, cursor);
    spans_settle(pairing, thread, cursor);
    if (kind != EVENT_JUMP && kind != EVENT_UNWIND && pairing->observer->ops->note)
        pairing->observer->ops->note(pairing->observer, thread, &cursor->event);
}

// Go code that runs on the thread's own stack has goroutine 0.
COLD void feed_go(struct pairing *pairing, struct thread *host, const struct cursor *cursor)
{
    enum event_kind kind = cursor->event.class->kind;
    uint64_t id = goroutine_read(cursor->event.payload);
    if (id)
        goroutines_feed(pairing, host, id, cursor);
    else if (kind == EVENT_ENTRY)
        enter(pairing, host, cursor);
    else if (kind == EVENT_RETURN)
        leave(pairing, host, cursor);
    else
        note(pairing, host, cursor);
}

bool pairing_feed(struct pairing *pairing, struct thread *thread, struct cursor *cursor,
                  uint64_t until_ns)
{
    do {
        if (cursor->event.class->route == EVENT_ENTRY)
            enter(pairing, thread, cursor);
        else if (cursor->event.class->route == EVENT_RETURN)
            leave(pairing, thread, cursor);
        else if (cursor->event.class->route == ROUTE_BY_GOROUTINE)
            feed_go(pairing, thread, cursor);
        else if (cursor->event.class->route == ROUTE_BY_SPAN)
            spans_feed(pairing, thread, cursor);
        else if (cursor->event.class->route == ROUTE_BY_KEY)
            goroutines_feed(pairing, thread, span_read(cursor->event.payload) | SPAN_AS_GOROUTINE,
                            cursor);
        else
            note(pairing, thread, cursor);
        if (!cursor_next(cursor))
            return false;
    } while (cursor->event.time_ns <= until_ns);
    return true;
}

void pairing_break(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    nesting_end_all(pairing, thread, ENDING_LOST, time_ns);
    goroutines_end(pairing, thread->process, ENDING_LOST, time_ns); // any may have run there
    stack_forget_parked(thread->process);
    thread->process->has_lost = true;
}

void pairing_give_up(struct pairing *pairing, struct thread *thread, uint64_t frame,
                     uint64_t time_ns)
{
    thread->process->has_lost = true;
    if (!stack_find(thread, frame) && !nesting_bring_to_top(pairing, thread, frame, time_ns))
        return;
    size_t height = stack_find(thread, frame);
    height -= (size_t)thread->items[height - 1].links + 1;
    while (thread->count > height)
        stack_end(thread, pairing->observer,
                  &(struct ending){ENDING_LOST, time_ns, thread->last_ns, .event = NULL});
}

void pairing_exec(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    vec_each (sibling, &thread->process->threads)
        nesting_end_all(pairing, *sibling, ENDING_UNFINISHED, time_ns);
    goroutines_end(pairing, thread->process, ENDING_UNFINISHED, time_ns);
    stack_forget_parked(thread->process);
    cut_off_forget(thread->process);
}

void pairing_finish(struct pairing *pairing, uint64_t time_ns)
{
    vec_each (thread, &pairing->threads)
        nesting_end_all(pairing, *thread, ENDING_UNFINISHED, time_ns);
}

void pairing_fini(struct pairing *pairing)
{
    pairing->observer = &(struct observer){.ops = &(struct observer_ops){0}};
    pairing->foresee = NULL;
    pairing_finish(pairing, 0);
    pairing->observer = NULL;
    threads_fini(pairing);
}
