#include "consumer/goroutine_filter.h"

#include "consumer/event_copy.h"

#include <string.h>

// A goroutine whose return was lost is never done with. Beyond this many, all are forgotten.
enum { MOST_GOROUTINES = 1 << 20 };

// An event that has been judged. One of no size only carries a loss.
struct held_event {
    struct held_event *older, *newer;
    struct goroutine_queue *thread_buffer;
    struct goroutine_calls *caller; // of an entry whose fate is open; else NULL
    uint32_t depth;                 // of its call there
    uint32_t size;
    uint64_t time_ns;
    struct loss loss; // just before it
    uint8_t bytes[];
};

struct goroutine_calls {
    struct stack_filter stack_filter;
    struct goroutine_filter *call_filter;
};

void go_runs_fini(struct go_runs *runs)
{
    vec_each (run, runs)
        strbuf_fini(&run->events);
    vec_fini(runs);
}

static struct go_run *open_run(struct go_runs *runs)
{
    if (!runs->count || vec_last(runs)->loss.count)
        vec_push(runs, (struct go_run){0});
    return vec_last(runs);
}

static void thread_buffer_free(struct goroutine_queue *thread_buffer)
{
    go_runs_fini(&thread_buffer->gathered);
    go_runs_fini(&thread_buffer->passed);
    free(thread_buffer);
}

struct goroutine_queue *goroutine_filter_add_queue(struct goroutine_filter *call_filter,
                                                   int32_t pid)
{
    struct goroutine_queue *thread_buffer = xcalloc(1, sizeof *thread_buffer);
    thread_buffer->pid = pid;
    vec_push(&call_filter->thread_buffers, thread_buffer);
    return thread_buffer;
}

void goroutine_filter_remove_queue(struct goroutine_filter *call_filter,
                                   struct goroutine_queue *thread_buffer)
{
    for (size_t i = call_filter->thread_buffers.count; i--;)
        if (call_filter->thread_buffers.items[i] == thread_buffer)
            vec_swap_remove(&call_filter->thread_buffers, i);
    thread_buffer_free(thread_buffer);
}

// The program may still write the buffer, so it is the copy that is checked.
bool goroutine_filter_gather(struct goroutine_filter *call_filter,
                             struct goroutine_queue *thread_buffer, struct packetizer *packetizer,
                             const uint8_t *oldest, const uint8_t *raw, size_t size,
                             uint64_t *count)
{
    if (!size)
        return true;
    struct strbuf *events = &open_run(&thread_buffer->gathered)->events;
    struct timed_event timed;
    for (const uint8_t *end = raw + size; raw < end; raw += timed.size, ++*count) {
        if (!packetizer_read(packetizer, &call_filter->segment, raw, (size_t)(end - raw), &timed) ||
            !event_copy_add(events, &timed, raw, oldest))
            return false;
        if (thread_buffer->is_after_overwriting)
            thread_buffer->overwritten_ns = timed.time_ns;
        thread_buffer->is_after_overwriting = false;
    }
    return true;
}

void goroutine_filter_gather_loss(struct goroutine_queue *thread_buffer, struct loss loss)
{
    open_run(&thread_buffer->gathered)->loss = loss;
    thread_buffer->is_after_overwriting |= loss.overwritten != 0;
}

static struct held_event *hold(struct goroutine_filter *call_filter,
                               struct goroutine_queue *thread_buffer, uint64_t time_ns,
                               const uint8_t *raw, uint32_t size)
{
    struct held_event *held = xrealloc(NULL, sizeof *held + size, 1);
    *held = (struct held_event){.older = call_filter->newest,
                                .thread_buffer = thread_buffer,
                                .size = size,
                                .time_ns = time_ns,
                                .loss = thread_buffer->cut};
    thread_buffer->cut = (struct loss){0};
    if (size)
        memcpy(held->bytes, raw, size);
    *(call_filter->newest ? &call_filter->newest->newer : &call_filter->oldest) = held;
    call_filter->held_bytes += sizeof *held + size;
    thread_buffer->held_count++;
    return call_filter->newest = held;
}

static void let_go(struct goroutine_filter *call_filter, struct held_event *held)
{
    *(held == call_filter->oldest ? &call_filter->oldest : &held->older->newer) = held->newer;
    *(held == call_filter->newest ? &call_filter->newest : &held->newer->older) = held->older;
    call_filter->held_bytes -= sizeof *held + held->size;
    held->thread_buffer->held_count--;
    free(held);
}

static void settle(struct stack_filter *stack_filter, const struct filtered_call *call)
{
    call->held->caller = NULL;
    if (call->fate == FATE_DROPPED && call->held->loss.count) {
        ((struct goroutine_calls *)stack_filter)->call_filter->held_bytes -= call->held->size;
        call->held->size = 0;
    } else if (call->fate == FATE_DROPPED) {
        let_go(((struct goroutine_calls *)stack_filter)->call_filter, call->held);
    }
}

// Passes on all that lies before the first call which is still open at `now_ns`.
static void pass_on(struct goroutine_filter *call_filter, struct packetizer *packetizer,
                    uint64_t now_ns)
{
    for (struct held_event *held; (held = call_filter->oldest); let_go(call_filter, held)) {
        if (held->caller) {
            struct filtered_call *call = &held->caller->stack_filter.open.items[held->depth];
            bool is_due = stack_filter_is_due(call, now_ns);
            if (!is_due && call_filter->held_bytes <= STACK_FILTER_MOST_HELD_BYTES)
                return;
            packetizer->totals.kept_unfiltered += !is_due;
            call->fate = FATE_KEPT;
        }
        if (held->loss.count)
            open_run(&held->thread_buffer->passed)->loss = held->loss;
        if (held->size)
            strbuf_add_bytes(&open_run(&held->thread_buffer->passed)->events, held->bytes,
                             held->size);
    }
}

static void calls_free(struct goroutine_calls *calls)
{
    if (calls)
        stack_filter_fini(&calls->stack_filter);
    free(calls);
}

static void forget_goroutines(struct goroutine_filter *call_filter)
{
    map_each (entry, &call_filter->goroutines) {
        stack_filter_unwind(entry->value, UINT64_MAX);
        calls_free(entry->value);
    }
    map_fini(&call_filter->goroutines);
}

static void judge(struct goroutine_filter *call_filter, struct goroutine_queue *thread_buffer,
                  const struct timed_event *timed, const uint8_t *raw, struct event_totals *totals)
{
    enum { ID_BITS = 42 }; // a process's id fits above them
    uint64_t key = timed->goroutine ^ (uint64_t)thread_buffer->pid << ID_BITS;
    struct goroutine_calls *calls = map_get(&call_filter->goroutines, key);
    bool was_listed = calls;
    if (!calls)
        calls = call_filter->spare ? take(call_filter->spare) : xcalloc(1, sizeof *calls);
    calls->call_filter = call_filter;
    struct stack_filter *stack_filter = &calls->stack_filter;
    stack_filter->settle = settle;
    stack_filter->totals = totals;

    uint64_t to; // the field that follows the goroutine
    if (timed->class->class->kind == EVENT_UNWIND && timed->class->is_keyed_span) {
        stack_filter_unwind(stack_filter, UINT64_MAX);
    } else if (timed->class->class->kind == EVENT_UNWIND && timed->size == timed->class->least) {
        memcpy(&to, raw + timed->size - sizeof to, sizeof to);
        stack_filter_unwind(stack_filter, to);
    }
    if (stack_filter_add(stack_filter, timed->class, &timed->event, timed->time_ns)) {
        struct held_event *held =
            hold(call_filter, thread_buffer, timed->time_ns, raw, timed->size);
        if (timed->class->has_return && vec_last(&stack_filter->open)->fate == FATE_OPEN) {
            vec_last(&stack_filter->open)->held = held;
            held->caller = calls;
            held->depth = (uint32_t)stack_filter->open.count - 1;
        }
    }

    if (stack_filter->open.count && !was_listed)
        map_put(&call_filter->goroutines, key, calls);
    if (stack_filter->open.count)
        return;
    if (was_listed)
        map_remove(&call_filter->goroutines, key);
    map_fini(&stack_filter->left);
    calls_free(call_filter->spare);
    call_filter->spare = calls;
}

static void add_cut(struct goroutine_queue *thread_buffer, struct loss loss)
{
    thread_buffer->cut.count += loss.count;
    thread_buffer->cut.overwritten += loss.overwritten;
}

// A thread buffer's next event.
struct front {
    struct goroutine_queue *thread_buffer;
    const uint8_t *raw;
    struct timed_event timed;
};

// Deals with the losses on the way. Says whether there is an event before `until_ns`.
static bool find_front(struct goroutine_filter *call_filter, struct packetizer *packetizer,
                       struct front *front, uint64_t until_ns)
{
    struct goroutine_queue *thread_buffer = front->thread_buffer;
    for (; thread_buffer->judged_runs < thread_buffer->gathered.count;
         thread_buffer->judged_runs++, thread_buffer->judged_bytes = 0) {
        const struct go_run *run = &thread_buffer->gathered.items[thread_buffer->judged_runs];
        size_t left = run->events.length - thread_buffer->judged_bytes;
        front->raw = (const uint8_t *)strbuf_text(&run->events) + thread_buffer->judged_bytes;
        if (packetizer_read(packetizer, &call_filter->segment, front->raw, left, &front->timed))
            return front->timed.time_ns < until_ns;
        if (run->loss.count)
            pass_on(call_filter, packetizer,
                    UINT64_MAX); // the returns that would decide may be gone
        add_cut(thread_buffer, run->loss);
    }
    return false;
}

// Frees what has been judged.
static void tidy(struct goroutine_filter *call_filter, struct goroutine_queue *thread_buffer,
                 uint64_t now_ns)
{
    if (thread_buffer->cut.count)
        hold(call_filter, thread_buffer, now_ns, NULL, 0);
    struct go_runs left = {0};
    for (size_t i = thread_buffer->judged_runs; i < thread_buffer->gathered.count;
         i++, thread_buffer->judged_bytes = 0) {
        const struct go_run *run = &thread_buffer->gathered.items[i];
        vec_push(&left, (struct go_run){.loss = run->loss});
        strbuf_add_bytes(&vec_last(&left)->events,
                         strbuf_text(&run->events) + thread_buffer->judged_bytes,
                         run->events.length - thread_buffer->judged_bytes);
    }
    go_runs_fini(&thread_buffer->gathered);
    thread_buffer->gathered = left;
    thread_buffer->judged_runs = 0;
}

struct fronts {
    VEC_OF(struct front); // a heap, with the earliest first
};

static void sink_front(struct fronts *fronts, size_t at)
{
    struct front *heap = fronts->items;
    for (size_t child; (child = 2 * at + 1) < fronts->count; at = child) {
        child +=
            child + 1 < fronts->count && heap[child + 1].timed.time_ns < heap[child].timed.time_ns;
        if (heap[at].timed.time_ns <= heap[child].timed.time_ns)
            return;
        struct front moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

// Its start may be long before the rest of a snapshot, and its number keeps it from other ends.
static bool is_span_that_may_trigger(const struct raw_class *class)
{
    return class->is_keyed_span && class->class->actions & ACTION_SNAPSHOT;
}

void goroutine_filter_judge(struct goroutine_filter *call_filter, struct packetizer *packetizer,
                            uint64_t until_ns)
{
    // A flight recorder's thread buffers reach back unequally far. Where one has a gap, a
    // goroutine's entry could pair with the return of a later call, so its events count as
    // overwritten too.
    uint64_t whole_from_ns = 0;
    scoped_vec struct fronts fronts = {0};
    vec_each (thread_buffer, &call_filter->thread_buffers) {
        if ((*thread_buffer)->overwritten_ns > whole_from_ns)
            whole_from_ns = (*thread_buffer)->overwritten_ns;
        struct front front = {.thread_buffer = *thread_buffer};
        if (find_front(call_filter, packetizer, &front, until_ns))
            vec_push(&fronts, front);
    }
    for (size_t i = fronts.count / 2; i--;)
        sink_front(&fronts, i);

    for (; fronts.count; sink_front(&fronts, 0)) {
        struct front *front = fronts.items;
        const struct timed_event *timed = &front->timed;
        if (!timed->goroutine)
            hold(call_filter, front->thread_buffer, timed->time_ns, front->raw, timed->size);
        else if (timed->time_ns < whole_from_ns && !is_span_that_may_trigger(timed->class))
            add_cut(front->thread_buffer, (struct loss){1, 1});
        else
            judge(call_filter, front->thread_buffer, timed, front->raw, &packetizer->totals);
        if (call_filter->goroutines.count > MOST_GOROUTINES)
            forget_goroutines(call_filter);
        pass_on(call_filter, packetizer, timed->time_ns);
        front->thread_buffer->judged_bytes += timed->size;
        if (!find_front(call_filter, packetizer, front, until_ns))
            vec_swap_remove(&fronts, 0);
    }
    vec_each (thread_buffer, &call_filter->thread_buffers)
        tidy(call_filter, *thread_buffer, until_ns);
    pass_on(call_filter, packetizer, until_ns);
    call_filter->passed_ns = call_filter->oldest ? call_filter->oldest->time_ns : until_ns;
}

void goroutine_filter_fini(struct goroutine_filter *call_filter)
{
    forget_goroutines(call_filter);
    calls_free(call_filter->spare);
    while (call_filter->oldest)
        let_go(call_filter, call_filter->oldest);
    vec_each (thread_buffer, &call_filter->thread_buffers)
        thread_buffer_free(*thread_buffer);
    vec_fini(&call_filter->thread_buffers);
}
