#include "reader/stack.h"

#include "reader/tail_log.h"

// A call and the tail calls that took over its frame.
struct parked {
    uint64_t closed_ns;
    uint64_t outer_frame, outer_number; // the call around it, if that was parked at the same time
    size_t count;
    struct call calls[];
};

size_t stack_first_below(const struct thread *thread, size_t end, uint64_t frame)
{
    size_t low = thread->items[end - 1].run_start;
    while (low < end) {
        size_t middle = low + (end - low) / 2;
        if (thread->items[middle].frame < frame)
            end = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t stack_find(const struct thread *thread, uint64_t frame)
{
    for (size_t end = thread->count; end; end = thread->items[end - 1].run_start) {
        size_t height = stack_first_below(thread, end, frame);
        if (height && thread->items[height - 1].frame == frame)
            return height;
    }
    return 0;
}

static void release(const struct call *call)
{
    free(call->arguments);
    tail_log_free(call->folded);
}

void stack_end(struct thread *thread, struct observer *observer, const struct ending *ending)
{
    thread_close(thread, observer, ending);
    release(&thread->items[thread->count]);
}

static void parked_free(struct parked *parked)
{
    for (size_t i = 0; parked && i < parked->count; i++)
        release(&parked->calls[i]);
    free(parked);
}

// For the top call, which the thread has left without a return.
static struct ending find_ending(const struct thread *thread, uint64_t time_ns)
{
    bool is_unwound = vec_last(thread)->is_unwound;
    struct ending ending = {is_unwound ? ENDING_UNWOUND : ENDING_SUSPENDED, time_ns,
                            thread->last_ns, .event = NULL};
    if (is_unwound && stack_is_unwinding(thread, thread->count - 1)) {
        ending.is_unwinding_seen = true;
        ending.exception = thread->unwinding.exception;
    }
    return ending;
}

void stack_interrupt(struct thread *thread, struct observer *observer, uint64_t time_ns)
{
    vec_push(&thread->interrupted, *vec_last(thread));
    thread_close(thread, observer,
                 &(struct ending){ENDING_SUSPENDED, time_ns, thread->last_ns, .event = NULL});
}

static void take_off_span(struct thread *thread, struct observer *observer, uint64_t time_ns)
{
    if (!vec_last(thread)->is_abandoned) {
        stack_interrupt(thread, observer, time_ns);
        return;
    }
    stack_end(
        thread, observer,
        &(struct ending){ENDING_UNWOUND, time_ns, thread->last_ns, .is_unwinding_seen = true});
}

void stack_park(struct thread *thread, struct observer *observer, size_t height, uint64_t time_ns)
{
    while (thread->count > height) {
        if (vec_last(thread)->span) {
            take_off_span(thread, observer, time_ns);
            continue;
        }
        size_t count = (size_t)vec_last(thread)->links + 1, start = thread->count - count;
        struct parked *parked = xcalloc(1, sizeof *parked + count * sizeof *parked->calls);
        const struct call *first = &thread->items[start];
        if (start > height && first->run_start != start) {
            parked->outer_frame = first[-1].frame;
            parked->outer_number = first[-1 - first[-1].links].number;
        }
        parked->closed_ns = thread->last_ns;
        parked->count = count;
        while (count--) {
            parked->calls[count] = *vec_last(thread);
            parked->calls[count].is_unwinding_seen = stack_is_unwinding(thread, thread->count - 1);
            struct ending ending = find_ending(thread, time_ns);
            thread_close(thread, observer, &ending);
        }
        parked_free(map_get(&thread->process->parked, first->frame));
        map_put(&thread->process->parked, first->frame, parked);
    }
}

const struct call *stack_parked(const struct process *process, uint64_t frame)
{
    const struct parked *parked = map_get(&process->parked, frame);
    return parked ? parked->calls : NULL;
}

static bool is_suspended(const struct call *call)
{
    return call && !call->is_unwound && !call->is_unwinding_seen;
}

void stack_list_suspended(const struct process *process, uint64_t low, uint64_t high,
                          struct frames *frames)
{
    if (process->parked.count > (high - low) / sizeof low) {
        for (uint64_t frame = low; frame < high; frame += sizeof frame)
            if (is_suspended(stack_parked(process, frame)))
                vec_push(frames, frame);
        return;
    }
    map_each (entry, &process->parked) {
        const struct call *call = ((const struct parked *)entry->value)->calls;
        if (call->frame - low < high - low && is_suspended(call))
            vec_push(frames, call->frame);
    }
}

void stack_reopen(struct thread *thread, struct observer *observer, const struct call *closed,
                  uint64_t time_ns, uint64_t paused_ns)
{
    struct call *call = stack_push(thread, closed->frame), placed = *call;
    *call = *closed;
    call->run_start = placed.run_start;
    call->run_number = placed.run_number;
    call->opened_ns = time_ns;
    call->paused_ns = paused_ns;
    call->child_ns = 0;
    call->is_unwound = false;
    if (observer->ops->open)
        observer->ops->open(observer, thread, call, NULL);
}

// Takes `parked`.
static void reopen(struct thread *thread, struct observer *observer, struct parked *parked,
                   uint64_t time_ns)
{
    for (size_t i = 0; i < parked->count; i++)
        stack_reopen(thread, observer, &parked->calls[i], time_ns,
                     elapsed_ns(parked->closed_ns, time_ns));
    free(parked);
}

void stack_resume(struct thread *thread, struct observer *observer, uint64_t frame,
                  uint64_t time_ns)
{
    struct map *all = &thread->process->parked;
    scoped_vec vec(struct parked *) chain = {0};
    for (struct parked *parked = map_get(all, frame); parked;) {
        map_remove(all, parked->calls->frame);
        vec_push(&chain, parked);
        struct parked *outer = map_get(all, parked->outer_frame);
        // One that has been unwound by itself since was another coroutine's, on a stack nearby.
        bool is_around = outer && outer->calls->number == parked->outer_number &&
                         (!outer->calls->is_unwinding_seen || parked->calls->is_unwinding_seen);
        parked = is_around ? outer : NULL;
    }
    while (chain.count)
        reopen(thread, observer, chain.items[--chain.count], time_ns);
    thread->last_ns = time_ns;
}

void stack_evict(struct thread *thread, struct observer *observer, uint64_t frame, uint64_t time_ns)
{
    struct parked *parked = map_remove(&thread->process->parked, frame);
    if (!parked || parked->calls->is_unwound) {
        parked_free(parked);
        return;
    }
    size_t height = thread->count;
    parked->closed_ns = time_ns; // nothing says that it was alive in between
    reopen(thread, observer, parked, time_ns);
    while (thread->count > height)
        stack_end(thread, observer,
                  &(struct ending){ENDING_UNWOUND, time_ns, time_ns, .event = NULL});
}

void stack_forget_parked(struct process *process)
{
    map_each (entry, &process->parked)
        parked_free(entry->value);
    map_fini(&process->parked);
}
