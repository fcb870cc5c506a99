#include "consumer/stack_filter.h"

// A frame this far from the one before it is on another stack.
#define OTHER_STACK_BYTES (16 << 20)

void sifting_fini(struct sifting *sifting)
{
    vec_fini(&sifting->open);
    map_fini(&sifting->left);
}

static void settle(struct sifting *sifting, struct sifted_call *call, enum fate fate)
{
    if (call->fate != FATE_OPEN)
        return;
    call->fate = (uint8_t)fate;
    sifting->settle(sifting, call);
}

// The innermost call will not be seen to return here, unless it is a coroutine's.
static void abandon(struct sifting *sifting)
{
    struct sifted_call *call = &sifting->open.items[--sifting->open.count];
    settle(sifting, call, FATE_KEPT);
    if (call->fate == FATE_DROPPED && !call->is_tail_call)
        map_put(&sifting->left, call->frame, sifting);
}

static void abandon_below(struct sifting *sifting, uint64_t frame)
{
    while (sifting->open.count && frame - vec_last(&sifting->open)->frame - 1 < OTHER_STACK_BYTES)
        abandon(sifting);
}

static bool sift_entry(struct sifting *sifting, const struct raw_class *class,
                       struct sifted_call call)
{
    enum { MOST_TAIL_CALLS = 64 };
    abandon_below(sifting, call.frame + !call.is_tail_call);
    map_remove(&sifting->left, call.frame);
    size_t depth = sifting->open.count;
    if (depth >= MOST_TAIL_CALLS &&
        sifting->open.items[depth - MOST_TAIL_CALLS].frame == call.frame)
        abandon(sifting); // they may have no end
    if (call.mesh.max_depth && depth >= call.mesh.max_depth)
        call.fate = FATE_DROPPED;
    else if (!class->has_return || (!call.mesh.slower_than_ns && !call.mesh.has_return_filter))
        call.fate = FATE_KEPT;
    if (class->has_return)
        vec_push(&sifting->open, call);
    return call.fate != FATE_DROPPED;
}

// `time_ns` is UINT64_MAX if the call may have taken any time.
static bool sift_return(struct sifting *sifting, uint64_t frame, uint64_t time_ns, bool is_rejected)
{
    size_t first = sifting->open.count;
    while (first && sifting->open.items[first - 1].frame != frame)
        first--;
    if (!first)
        return !map_remove(&sifting->left, frame) && !is_rejected;
    while (sifting->open.count > first)
        abandon(sifting);

    // Tail calls end with the call whose frame they took.
    for (;;) {
        struct sifted_call *call = &sifting->open.items[--sifting->open.count];
        bool is_unwanted = is_rejected || time_ns - call->time_ns < call->mesh.slower_than_ns;
        settle(sifting, call, is_unwanted ? FATE_DROPPED : FATE_KEPT);
        if (!call->is_tail_call || !sifting->open.count || vec_last(&sifting->open)->frame != frame)
            return call->fate != FATE_DROPPED && !is_rejected;
    }
}

bool sifting_add(struct sifting *sifting, const struct raw_class *class,
                 const struct raw_event *event, uint64_t time_ns)
{
    uint64_t frame = event->frame_and_size;
    bool is_rejected = event->id & RAW_REJECTED;
    if (class->is_entry)
        return sift_entry(sifting, class,
                          (struct sifted_call){frame, time_ns, .mesh = class->mesh,
                                               .is_tail_call = event->id & RAW_TAIL_CALL});
    if (class->class->kind == EVENT_RETURN)
        return sift_return(sifting, frame, event->id & RAW_DOUBTFUL ? UINT64_MAX : time_ns,
                           is_rejected);
    if (class->class->kind == EVENT_JUMP)
        return sift_return(sifting, frame, UINT64_MAX, false);
    return !is_rejected;
}

void sifting_unwind(struct sifting *sifting, uint64_t frame)
{
    while (sifting->open.count && vec_last(&sifting->open)->frame < frame)
        settle(sifting, &sifting->open.items[--sifting->open.count], FATE_KEPT);
}
