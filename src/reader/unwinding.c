#include "reader/unwinding.h"

#include "reader/nesting.h"

bool unwinding_read_target(const struct event *event, uint64_t *frame)
{
    struct field_walk to = {.event = event};
    if (!field_walk_find(&to, "to") || to.value.layout->kind != LAYOUT_ADDRESS ||
        !stored_is_present(&to.value))
        return false;
    *frame = (uint64_t)stored_integer(&to.value);
    return true;
}

// An exception or a longjmp.
struct leap {
    uint64_t from, to, time_ns;
    bool is_exception;
};

// The height of the calls that the leap does not leave. A signal handler's stack may lie above the
// thread's calls, and even in the frame of one that stays.
static size_t height_after(const struct thread *thread, const struct leap *leap)
{
    uint64_t from = leap->from, to = leap->to;
    size_t height = thread->count;
    while (height &&
           thread->items[height - 1].frame - from < (to > from ? to - from : STACK_FAR_BYTES))
        height--;
    while (to < from && height && to - thread->items[height - 1].frame - 1 < STACK_FAR_BYTES)
        height--;
    return height;
}

// Notes that the leap leaves the calls above `height`.
static void start_unwinding(struct pairing *pairing, struct thread *thread, const struct leap *leap,
                            size_t height)
{
    struct unwinding *unwinding = &thread->unwinding;
    uint64_t low = leap->from - STACK_NEAR_BYTES;
    if (leap->to < leap->from && leap->to > low)
        low = leap->to;
    unwinding->last_number = pairing->call_count;
    unwinding->height = height;
    unwinding->low_frame = leap->is_exception ? 0 : low;
    unwinding->high_frame = leap->is_exception ? UINT64_MAX : leap->from;
    thread->last_ns = leap->time_ns;
}

// Adds the frames in [low, high) of the thread's calls below `height`.
static void list_open(const struct thread *thread, size_t height, uint64_t low, uint64_t high,
                      struct frames *frames)
{
    for (size_t end = height; end; end = thread->items[end - 1].run_start)
        for (size_t i = stack_first_below(thread, end, high);
             i < end && thread->items[i].frame >= low; i++)
            vec_push(frames, thread->items[i].frame);
}

// Whether a later call is open around a parked one, which shows that one to be long gone.
static bool is_stale(const struct thread *thread, const struct call *parked, uint64_t to)
{
    size_t below = thread->count ? stack_first_below(thread, thread->count, parked->frame) : 0;
    const struct call *outer = below ? &thread->items[below - 1] : NULL;
    return outer && outer->frame > parked->frame && outer->number > parked->number &&
           (outer->frame < to || outer->frame - parked->frame <= STACK_NEAR_BYTES);
}

static int compare_frames(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// A coroutine may have resumed with no event to show it. Lists, innermost first, the frames that
// the leap passes and whose calls are parked, below `height`, or on the thread where they last ran.
static void list_resumed(const struct thread *thread, const struct leap *leap, size_t height,
                         struct frames *frames)
{
    // Between two stacks there may be those of other coroutines.
    uint64_t low = leap->from;
    uint64_t high = leap->to - low <= STACK_FAR_BYTES ? leap->to : low + STACK_NEAR_BYTES;
    stack_list_suspended(thread->process, low, high, frames);
    for (size_t i = frames->count; i--;)
        if (is_stale(thread, stack_parked(thread->process, frames->items[i]), high))
            vec_swap_remove(frames, i);
    if (leap->to > low)
        list_open(thread, height, low, high, frames);
    if (leap->to > low && !frames->count && height == thread->count)
        vec_each (sibling, &thread->process->threads)
            list_open(*sibling, (*sibling)->count, low, high, frames);
    vec_sort(frames, compare_frames);
}

// Ends the calls at `frame`, and those around them that the leap leaves too. With `is_aside` the
// calls that are open stay as they are.
static void unwind_resumed(struct pairing *pairing, struct thread *thread, const struct leap *leap,
                           uint64_t frame, bool is_aside)
{
    const struct call *parked = stack_parked(thread->process, frame);
    size_t base = is_aside ? thread->count : 0;
    if (parked ? parked->is_unwinding_seen : is_aside)
        return;
    if (is_aside)
        nesting_resume(pairing, thread, frame, leap->time_ns);
    else if (!nesting_bring_to_top(pairing, thread, frame, leap->time_ns))
        return;
    size_t height = height_after(thread, leap);
    height = height > base ? height : base;
    start_unwinding(pairing, thread, leap, height);
    nesting_leave_above(pairing, thread, height, leap->to, leap->time_ns);
    if (is_aside)
        stack_park(thread, pairing->observer, base, leap->time_ns);
}

void unwinding_feed(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    enum { PERSONALITY_BYTES = 384 }; // more than the frame of such a routine
    uint64_t to;
    if (!unwinding_read_target(&cursor->event, &to))
        return;
    struct field_walk type = {.event = &cursor->event};
    struct leap leap = {cursor->header.frame, to, cursor->event.time_ns,
                        field_walk_find(&type, "exception")};
    size_t height = height_after(thread, &leap);
    scoped_vec struct frames resumed = {0};
    list_resumed(thread, &leap, height, &resumed);
    if (height == thread->count && !resumed.count)
        return;

    bool is_named = leap.is_exception && type.value.layout->kind == LAYOUT_STRING &&
                    type.value.state == VALUE_OK;
    free(thread->unwinding.exception);
    thread->unwinding.exception =
        is_named ? xstrndup((const char *)type.value.bytes, type.value.count) : NULL;
    // The calls that a handler interrupted were not left as it began, whatever its frame suggests.
    for (size_t i = height; pairing->late_returns && leap.to < leap.from && i < thread->count; i++)
        if (thread->items[i].frame < leap.to)
            call_set_add(pairing->late_returns, 2 * thread->items[i].number);
    // If the unwinder or longjmp is itself traced, it still has calls and returns to come.
    bool is_deferred = height < thread->count && vec_last(thread)->frame - leap.from <=
                                                     (leap.is_exception ? PERSONALITY_BYTES : 0);
    if (height < thread->count && !is_deferred) {
        start_unwinding(pairing, thread, &leap, height);
        nesting_leave_above(pairing, thread, height, leap.to, leap.time_ns);
    }
    vec_each (frame, &resumed)
        unwind_resumed(pairing, thread, &leap, *frame, is_deferred);
    if (is_deferred)
        start_unwinding(pairing, thread, &leap, height);
}
