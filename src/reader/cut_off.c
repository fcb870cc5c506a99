#include "reader/cut_off.h"

#include "base/clock.h"

enum { MOST_REMEMBERED = 1 << 16 }; // in one process

struct cut_off_call {
    const struct known_class *class;
    uint64_t number, entry_ns, until_ns;
    uint8_t *arguments;
};

static const struct field *find_duration(const struct known_class *back)
{
    uint32_t count = back ? back->class->field_count : 0;
    const struct field *last = count ? &back->class->fields[count - 1] : NULL;
    return last && last->role == FIELD_DURATION && last->layout->kind == LAYOUT_INTEGER ? last
                                                                                        : NULL;
}

static uint64_t read_duration_ns(const struct event *event)
{
    const struct field *field = find_duration(event->class);
    for (struct field_walk walk = {.event = event}; field && field_walk_next(&walk);)
        if (walk.field == field && stored_is_present(&walk.value))
            return (uint64_t)stored_integer(&walk.value);
    return DURATION_UNKNOWN;
}

static uint64_t key_of(const struct thread *thread, const struct call *call)
{
    uint64_t parts[] = {call->class->traced_index, thread->goroutine,
                        call->span ? thread->index : call->frame, call->span};
    return map_hash(parts, sizeof parts);
}

static void free_call(struct cut_off_call *call)
{
    if (call)
        free(call->arguments);
    free(call);
}

void cut_off_close(struct thread *thread, struct observer *observer, uint64_t time_ns)
{
    struct ending lost = {ENDING_LOST, time_ns, thread->last_ns, .event = NULL};
    const struct call *call = vec_last(thread);
    if (!find_duration(call->class->return_class) || call->folded) {
        stack_end(thread, observer, &lost);
        return;
    }
    thread_close(thread, observer, &lost);
    struct map *all = &thread->process->cut_off;
    if (all->count == MOST_REMEMBERED)
        cut_off_forget(thread->process);
    struct cut_off_call *kept = xcalloc(1, sizeof *kept);
    *kept = (struct cut_off_call){call->class, call->number, call->entry_ns, thread->last_ns,
                                  call->arguments};
    free_call(map_get(all, key_of(thread, call)));
    map_put(all, key_of(thread, call), kept);
}

// A span has a number. Any other call is the one that was open at its frame if it had begun by
// then. The process has timed it with a rough rate of the clock.
static bool is_same(const struct thread *thread, const struct call *call,
                    const struct cut_off_call *kept)
{
    uint64_t slack_ns = (call->opened_ns - call->entry_ns) / 1000 + 10 * NS_PER_US;
    return kept->class->traced == call->class->traced &&
           (call->span || thread->is_span || call->entry_ns <= kept->until_ns + slack_ns);
}

void cut_off_restore(struct thread *thread, struct call *call, const struct event *event)
{
    uint64_t duration_ns = read_duration_ns(event);
    if (duration_ns > event->time_ns)
        return;
    call->origin = ORIGIN_TIMED;
    call->entry_ns = event->time_ns - duration_ns;
    call->paused_ns = duration_ns;
    struct cut_off_call *kept = map_remove(&thread->process->cut_off, key_of(thread, call));
    if (kept && is_same(thread, call, kept)) {
        call->origin = ORIGIN_ENTERED;
        call->was_cut_off = true;
        call->class = kept->class;
        call->number = kept->number;
        call->entry_ns = kept->entry_ns;
        call->paused_ns = elapsed_ns(kept->until_ns, event->time_ns);
        call->arguments = take(kept->arguments);
    }
    free_call(kept);
}

void cut_off_forget(struct process *process)
{
    map_each (entry, &process->cut_off)
        free_call(entry->value);
    map_fini(&process->cut_off);
}
