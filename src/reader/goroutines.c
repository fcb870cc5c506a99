#include "reader/goroutines.h"

#include "event/span.h"
#include "reader/calls.h"
#include "reader/nesting.h"
#include "reader/unwinding.h"

static struct thread *find_goroutine(struct pairing *pairing, const struct thread *host,
                                     uint64_t id)
{
    struct thread *thread = map_get(&host->process->goroutines, id);
    if (!thread && pairing->idle_goroutines.count) {
        thread = pairing->idle_goroutines.items[--pairing->idle_goroutines.count];
    } else if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        thread->index = (uint32_t)pairing->threads.count;
        vec_push(&pairing->threads, thread);
    }
    thread->ids = host->ids;
    thread->host_index = host->index;
    thread->process = host->process;
    thread->goroutine = id;
    thread->is_span = id & SPAN_AS_GOROUTINE;
    return thread;
}

static void make_idle(struct pairing *pairing, struct thread *thread)
{
    thread->process = NULL; // which may be freed before the thread is used again
    vec_push(&pairing->idle_goroutines, thread);
}

static void end_below(struct pairing *pairing, struct thread *thread, uint64_t frame,
                      const struct ending *ending)
{
    while (thread->count && vec_last(thread)->frame < frame)
        stack_end(thread, pairing->observer, ending);
}

static void step_goroutine(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    enum event_kind kind = event->class->kind;
    uint64_t frame = cursor->header.frame, time_ns = event->time_ns;
    struct ending lost = {ENDING_LOST, time_ns, thread->last_ns, .event = NULL};
    end_below(pairing, thread, frame, &lost);
    const struct call *top =
        thread->count && vec_last(thread)->frame == frame ? vec_last(thread) : NULL;
    thread->last_ns = time_ns;
    if (kind == EVENT_ENTRY && event->class->is_entry_only) {
        calls_open_and_end(pairing, thread, event, frame);
    } else if (kind == EVENT_ENTRY && cursor->header.is_tail_call) {
        if (top)
            calls_open_tail(pairing, thread, event);
        else
            calls_open_and_end(pairing, thread, event, frame);
    } else if (kind == EVENT_ENTRY) {
        end_below(pairing, thread, frame + 1, &lost);
        calls_open(pairing, thread, event, frame, 0);
    } else if (top && (kind == EVENT_JUMP ||
                       (kind == EVENT_RETURN && calls_top_is_of(thread, event->class->traced)))) {
        calls_return_from_frame(pairing, thread, cursor);
    } else if (kind == EVENT_RETURN) {
        end_below(pairing, thread, frame + 1, &lost);
        calls_return_without_entry(pairing, thread, cursor);
    } else if (kind == EVENT_PROBE && pairing->observer->ops->note) {
        pairing->observer->ops->note(pairing->observer, thread, event);
    }
}

static void unwind_goroutine(struct pairing *pairing, struct thread *thread,
                             const struct event *event)
{
    uint64_t to;
    if (thread->is_span) {
        end_below(pairing, thread, UINT64_MAX,
                  &(struct ending){ENDING_UNWOUND, event->time_ns, thread->last_ns, .event = NULL});
        return;
    }
    if (!unwinding_read_target(event, &to))
        return;
    thread->last_ns = event->time_ns;
    end_below(pairing, thread, to,
              &(struct ending){ENDING_UNWOUND, event->time_ns, event->time_ns,
                               .is_unwinding_seen = true});
}

void goroutines_feed(struct pairing *pairing, const struct thread *host, uint64_t id,
                     const struct cursor *cursor)
{
    struct thread *thread = find_goroutine(pairing, host, id);
    bool was_listed = thread->count;
    if (cursor->event.class->kind == EVENT_UNWIND)
        unwind_goroutine(pairing, thread, &cursor->event);
    else
        step_goroutine(pairing, thread, cursor);
    if (thread->count && !was_listed)
        map_put(&host->process->goroutines, id, thread);
    if (!thread->count && was_listed)
        map_remove(&host->process->goroutines, id);
    if (!thread->count)
        make_idle(pairing, thread);
}

void goroutines_end(struct pairing *pairing, struct process *process, enum ending_kind kind,
                    uint64_t time_ns)
{
    map_each (entry, &process->goroutines) {
        nesting_end_all(pairing, entry->value, kind, time_ns);
        make_idle(pairing, entry->value);
    }
    map_fini(&process->goroutines);
}
