#include "reader/spans.h"

#include "event/span.h"
#include "reader/calls.h"
#include "reader/nesting.h"
#include "reader/unwinding.h"

// It is odd, so that no return has it, and leaves room below for the calls inside the span.
static uint64_t frame_on_top(const struct thread *thread, uint64_t stack_pointer)
{
    if (!thread->count)
        return (stack_pointer + STACK_FAR_BYTES / 2) | 1;
    const struct call *top = vec_last(thread);
    return top->span ? top->frame : top->frame - 1;
}

static void end_unwound(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_UNWOUND, time_ns, thread->last_ns,
                               .is_unwinding_seen = vec_last(thread)->is_abandoned});
}

void spans_settle(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    while (thread->count && vec_last(thread)->is_abandoned &&
           !stack_is_unwinding(thread, thread->count - 1))
        end_unwound(pairing, thread, cursor->event.time_ns);
    while (thread->interrupted.count) {
        struct call call = thread->interrupted.items[--thread->interrupted.count];
        if (call.span)
            call.frame = frame_on_top(thread, cursor->header.frame);
        stack_reopen(thread, pairing->observer, &call, thread->last_ns, 0);
    }
}

// The height of the stack up to the span, or 0 if it is not there.
static size_t find_span(const struct thread *thread, uint64_t number)
{
    size_t height = thread->count;
    while (height && thread->items[height - 1].span != number)
        height--;
    return height;
}

static void interrupt_above(struct pairing *pairing, struct thread *thread, size_t height,
                            uint64_t time_ns)
{
    while (thread->count > height)
        stack_interrupt(thread, pairing->observer, time_ns);
}

// The calls that lie below the stack pointer have been left unseen.
static void pass_by(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    uint64_t frame = cursor->header.frame, time_ns = cursor->event.time_ns;
    const struct call *top = thread->count ? vec_last(thread) : NULL;
    if (top && ((!top->span && top->frame < frame) || thread->unwinding.last_number)) {
        nesting_pass_by(pairing, thread, frame, time_ns);
        spans_settle(pairing, thread, cursor);
    }
}

static void start(struct pairing *pairing, struct thread *thread, const struct cursor *cursor,
                  uint64_t number)
{
    calls_open(pairing, thread, &cursor->event, frame_on_top(thread, cursor->header.frame), 0);
    vec_last(thread)->span = number;
}

static void end(struct pairing *pairing, struct thread *thread, const struct cursor *cursor,
                uint64_t number)
{
    const struct event *event = &cursor->event;
    size_t height = find_span(thread, number);
    thread->last_ns = event->time_ns;
    if (height)
        interrupt_above(pairing, thread, height, event->time_ns);
    else // its start is among lost events, or before them
        calls_open_for_return(pairing, thread, cursor, frame_on_top(thread, cursor->header.frame),
                              number);
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_RETURNED, event->time_ns, event->time_ns, .event = event,
                               .is_doubtful = cursor->header.is_tail_call});
}

static void abandon(struct pairing *pairing, struct thread *thread, const struct event *event,
                    uint64_t number)
{
    size_t height = find_span(thread, number);
    uint64_t landing = 0;
    if (!height)
        return;
    if (!unwinding_read_target(event, &landing) || !landing) {
        interrupt_above(pairing, thread, height, event->time_ns);
        end_unwound(pairing, thread, event->time_ns);
        return;
    }
    thread->last_ns = event->time_ns;
    // It ends once it is on top. The event that unwinds the calls inside it comes next.
    thread->items[height - 1].is_abandoned = true;
}

void spans_feed(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    uint64_t number = span_read(event->payload);
    if (!number)
        return;
    pass_by(pairing, thread, cursor);
    if (event->class->kind == EVENT_ENTRY)
        start(pairing, thread, cursor, number);
    else if (event->class->kind == EVENT_RETURN)
        end(pairing, thread, cursor, number);
    else
        abandon(pairing, thread, event, number);
    spans_settle(pairing, thread, cursor);
}
