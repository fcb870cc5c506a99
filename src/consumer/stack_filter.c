#include "consumer/stack_filter.h"

// A frame this far from the one before it is on another stack.
#define OTHER_STACK_BYTES (16 << 20)

void stack_filter_fini(struct stack_filter *stack_filter)
{
    vec_fini(&stack_filter->open);
    vec_fini(&stack_filter->spans);
    map_fini(&stack_filter->left);
}

static void settle(struct stack_filter *stack_filter, struct filtered_call *call, enum fate fate)
{
    if (call->fate != FATE_OPEN)
        return;
    call->fate = (uint8_t)fate;
    stack_filter->settle(stack_filter, call);
}

// The innermost call will not be seen to return here, unless it is a coroutine's.
static void abandon(struct stack_filter *stack_filter)
{
    struct filtered_call *call = &stack_filter->open.items[--stack_filter->open.count];
    settle(stack_filter, call, FATE_KEPT);
    if (call->fate == FATE_DROPPED && !call->is_tail_call)
        map_put(&stack_filter->left, call->frame, stack_filter);
}

void stack_filter_abandon_below(struct stack_filter *stack_filter, uint64_t frame)
{
    while (stack_filter->open.count &&
           frame - vec_last(&stack_filter->open)->frame - 1 < OTHER_STACK_BYTES)
        abandon(stack_filter);
}

// `depth` is that of the calls around it.
static enum fate fate_at_entry(const struct raw_class *class, size_t depth)
{
    const struct call_limits *limits = &class->limits;
    if (limits->max_depth && depth >= limits->max_depth)
        return FATE_DROPPED;
    return class->has_return && (limits->slower_than_ns || limits->has_return_filter) ? FATE_OPEN
                                                                                      : FATE_KEPT;
}

static bool judge_entry(struct stack_filter *stack_filter, const struct raw_class *class,
                        struct filtered_call call)
{
    enum { MOST_TAIL_CALLS = 64 };
    // An inlined copy may run at the very frame of its caller.
    call.frame -= class->is_inlined;
    stack_filter_abandon_below(stack_filter, call.frame + !call.is_tail_call);
    map_remove(&stack_filter->left, call.frame);
    size_t depth = stack_filter->open.count;
    if (depth >= MOST_TAIL_CALLS &&
        stack_filter->open.items[depth - MOST_TAIL_CALLS].frame == call.frame)
        abandon(stack_filter); // they may have no end
    call.fate = (uint8_t)fate_at_entry(class, depth + stack_filter->spans.count);
    if (call.is_tail_call && call.fate == FATE_OPEN && class->limits.has_return_filter)
        stack_filter->totals->unjudged_tail_calls++;
    if (class->has_return)
        vec_push(&stack_filter->open, call);
    return call.fate != FATE_DROPPED;
}

static bool is_too_quick(struct stack_filter *stack_filter, const struct filtered_call *call,
                         uint64_t time_ns)
{
    struct event_totals *totals = stack_filter->totals;
    uint64_t duration_ns = time_ns - call->time_ns;
    if (call->fate != FATE_OPEN || duration_ns >= call->limits.slower_than_ns)
        return false;
    totals->too_quick++;
    if (duration_ns > totals->longest_quick_ns)
        totals->longest_quick_ns = duration_ns;
    return true;
}

// `time_ns` is UINT64_MAX if the call may have taken any time.
static bool judge_return(struct stack_filter *stack_filter, uint64_t frame, uint64_t time_ns,
                         bool is_rejected)
{
    size_t first = stack_filter->open.count;
    while (first && stack_filter->open.items[first - 1].frame != frame)
        first--;
    if (!first)
        return !map_remove(&stack_filter->left, frame) && !is_rejected;
    while (stack_filter->open.count > first)
        abandon(stack_filter);

    // Tail calls end with the call whose frame they took.
    for (;;) {
        struct filtered_call *call = &stack_filter->open.items[--stack_filter->open.count];
        bool is_unwanted = is_rejected || is_too_quick(stack_filter, call, time_ns);
        settle(stack_filter, call, is_unwanted ? FATE_DROPPED : FATE_KEPT);
        if (!call->is_tail_call || !stack_filter->open.count ||
            vec_last(&stack_filter->open)->frame != frame)
            return call->fate != FATE_DROPPED && !is_rejected;
    }
}

bool stack_filter_add(struct stack_filter *stack_filter, const struct raw_class *class,
                      const struct raw_event *event, uint64_t time_ns)
{
    uint64_t frame = event->frame_and_size;
    bool is_rejected = event->id & RAW_REJECTED;
    if (class->is_entry)
        return judge_entry(stack_filter, class,
                           (struct filtered_call){frame, time_ns, .limits = class->limits,
                                                  .is_tail_call = event->id & RAW_TAIL_CALL});
    if (class->class->kind == EVENT_RETURN)
        return judge_return(stack_filter, frame, event->id & RAW_DOUBTFUL ? UINT64_MAX : time_ns,
                            is_rejected);
    if (class->class->kind == EVENT_JUMP)
        return judge_return(stack_filter, frame, UINT64_MAX, false);
    return !is_rejected;
}

bool stack_filter_add_span(struct stack_filter *stack_filter, const struct timed_event *timed)
{
    struct filtered_calls *spans = &stack_filter->spans;
    const struct raw_class *class = timed->class;
    if (class->is_entry) {
        stack_filter_abandon_below(stack_filter, timed->event.frame_and_size);
        enum fate fate = fate_at_entry(class, stack_filter->open.count + spans->count);
        vec_push(spans, (struct filtered_call){timed->span, timed->time_ns, .limits = class->limits,
                                               .fate = (uint8_t)fate});
        return fate != FATE_DROPPED;
    }
    bool is_rejected = timed->event.id & RAW_REJECTED;
    size_t end = spans->count;
    while (end && spans->items[end - 1].frame != timed->span)
        end--;
    if (!end)
        return !is_rejected;
    struct filtered_call span = spans->items[end - 1];
    memmove(&spans->items[end - 1], &spans->items[end], (spans->count - end) * sizeof span);
    spans->count--;
    bool is_timed = class->class->kind == EVENT_RETURN && !(timed->event.id & RAW_DOUBTFUL);
    bool is_quick = is_timed && !is_rejected && is_too_quick(stack_filter, &span, timed->time_ns);
    settle(stack_filter, &span, is_rejected || is_quick ? FATE_DROPPED : FATE_KEPT);
    return span.fate != FATE_DROPPED && !is_rejected;
}

void stack_filter_unwind(struct stack_filter *stack_filter, uint64_t frame)
{
    while (stack_filter->open.count && vec_last(&stack_filter->open)->frame < frame)
        settle(stack_filter, &stack_filter->open.items[--stack_filter->open.count], FATE_KEPT);
}
