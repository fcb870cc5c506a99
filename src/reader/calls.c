#include "reader/calls.h"

#include "reader/cut_off.h"
#include "reader/tail_log.h"

enum { MAX_LINKS = 64 }; // tail calls that nest; any more in one frame are folded

static void fold_top(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    struct call *top = vec_last(thread);
    tail_log_push(&top[-1].folded,
                  &(struct tail_call){top->number, top->entry_ns, top->class->index});
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_FOLDED, time_ns, time_ns, .event = NULL});
}

void calls_open_tail(struct pairing *pairing, struct thread *thread, const struct event *entry)
{
    if (vec_last(thread)->links == MAX_LINKS)
        fold_top(pairing, thread, entry->time_ns);
    calls_open(pairing, thread, entry, vec_last(thread)->frame,
               (uint16_t)(vec_last(thread)->links + 1));
}

void calls_open_and_end(struct pairing *pairing, struct thread *thread, const struct event *entry,
                        uint64_t frame)
{
    calls_open(pairing, thread, entry, frame, 0);
    enum ending_kind kind = entry->class->is_entry_only ? ENDING_UNRECORDED : ENDING_UNFINISHED;
    stack_end(thread, pairing->observer,
              &(struct ending){kind, entry->time_ns, entry->time_ns, .event = NULL});
}

// Ends the top call, which may share the `real` return of another call of its frame.
static void return_from_top(struct pairing *pairing, struct thread *thread,
                            const struct cursor *cursor)
{
    static const struct event_class no_fields = {.kind = EVENT_RETURN};
    static const struct known_class no_result = {.class = &no_fields, .kind = EVENT_RETURN};
    const struct call *call = vec_last(thread);
    const struct event *real = &cursor->event;
    struct event event = *real;
    const struct traced *traced = real->class->traced;
    if (call->class->traced != traced || real->class->kind == EVENT_JUMP ||
        (call->links && call[-call->links].class->traced == traced)) {
        event.class = call->class->return_class ? call->class->return_class : &no_result;
        event.lender = real->class;
    }
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_RETURNED, real->time_ns, real->time_ns, .event = &event,
                               .is_doubtful = cursor->header.is_tail_call});
}

void calls_return_from_frame(struct pairing *pairing, struct thread *thread,
                             const struct cursor *cursor)
{
    for (size_t count = (size_t)vec_last(thread)->links + 1; count; count--) {
        for (struct tail_call folded; tail_log_pop(vec_last(thread)->folded, &folded);) {
            const struct known_class *class =
                pairing->observer->registry->classes.items[folded.class_index];
            struct call *call = calls_push(thread, vec_last(thread)->frame, class, folded.number,
                                           cursor->event.time_ns);
            call->entry_ns = folded.entry_ns;
            call->links = MAX_LINKS;
            call->was_folded = true;
            calls_tell_open(pairing, thread, call, NULL);
            return_from_top(pairing, thread, cursor);
        }
        return_from_top(pairing, thread, cursor);
    }
}

// Looks for the entry of a call that returns in a process that did not make it. Nothing says which
// process is the parent, which may since have left the call and made others like it.
static void find_inherited(struct pairing *pairing, const struct thread *thread, struct call *call)
{
    const struct traced *traced = call->class->traced;
    const struct known_class *class = traced->entry_class;
    if (!class)
        return;
    uint64_t number = class->last_frame == call->frame ? class->last_number : 0;
    uint64_t entry_ns = class->last_entry_ns;
    for (size_t i = 0; !number && i < pairing->threads.count && i < PAIRING_ANCESTOR_THREADS; i++) {
        const struct thread *other = pairing->threads.items[i];
        size_t height = other->process == thread->process ? 0 : stack_find(other, call->frame);
        const struct call *open = height ? &other->items[height - 1] : NULL;
        if (open && open[-open->links].class->traced == traced) {
            number = open[-open->links].number;
            entry_ns = open[-open->links].entry_ns;
        }
    }
    if (number && entry_ns <= thread->process->first_ns) {
        call->number = number;
        call->entry_ns = entry_ns;
        call->origin = class->has_repeated ? ORIGIN_GUESSED : ORIGIN_INHERITED;
    }
}

void calls_open_for_return(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor, uint64_t frame, uint64_t span)
{
    const struct event *event = &cursor->event;
    struct call *call = calls_push(thread, frame, event->class, 0, event->time_ns);
    call->origin = ORIGIN_UNKNOWN;
    call->span = span;
    if (!pairing->lacks_start && !thread->process->has_lost && !thread->goroutine && !span &&
        !cursor->header.is_tail_call)
        find_inherited(pairing, thread, call);
    if (!call->number)
        cut_off_restore(thread, call, event);
    if (!call->number)
        call->number = ++pairing->call_count;
    calls_tell_open(pairing, thread, call, NULL);
}

void calls_return_without_entry(struct pairing *pairing, struct thread *thread,
                                const struct cursor *cursor)
{
    calls_open_for_return(pairing, thread, cursor, cursor->header.frame, 0);
    return_from_top(pairing, thread, cursor);
}
