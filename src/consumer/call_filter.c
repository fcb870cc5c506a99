#include "consumer/call_filter.h"

#include "consumer/event_copy.h"

#include <string.h>

void call_filter_fini(struct call_filter *call_filter)
{
    stack_filter_fini(&call_filter->calls);
    strbuf_fini(&call_filter->held);
}

static uint64_t held_end(const struct call_filter *call_filter)
{
    return call_filter->released + call_filter->held.length;
}

static size_t size_at(const struct call_filter *call_filter, size_t offset)
{
    struct raw_event event;
    memcpy(&event, call_filter->held.bytes + offset, sizeof event);
    return event.frame_and_size >> RAW_FRAME_BITS;
}

// Passes on all that lies before the first open call.
static void release(struct call_filter *call_filter, struct packetizer *packetizer)
{
    size_t size = call_filter->held.length;
    vec_each (call, &call_filter->calls.open) {
        if (call->fate == FATE_OPEN &&
            held_end(call_filter) - call->held_at > STACK_FILTER_MOST_HELD_BYTES) {
            call->fate = FATE_KEPT;
            packetizer->totals.kept_unfiltered++;
        }
        if (call->fate == FATE_OPEN) {
            size = call->held_at - call_filter->released;
            break;
        }
    }
    if (!size)
        return;
    packetizer_add(packetizer, (const uint8_t *)call_filter->held.bytes, size, &(uint64_t){0});
    memmove(call_filter->held.bytes, call_filter->held.bytes + size,
            call_filter->held.length - size);
    strbuf_truncate(&call_filter->held, call_filter->held.length - size);
    call_filter->released += size;
}

// The call is the innermost, so no other entry's place changes.
static void take_back(struct stack_filter *calls, const struct filtered_call *call)
{
    struct call_filter *call_filter = (struct call_filter *)calls;
    if (call->fate != FATE_DROPPED)
        return;
    size_t offset = call->held_at - call_filter->released;
    size_t end = offset + size_at(call_filter, offset);
    memmove(call_filter->held.bytes + offset, call_filter->held.bytes + end,
            call_filter->held.length - end);
    strbuf_truncate(&call_filter->held, call_filter->held.length - (end - offset));
}

bool call_filter_add(struct call_filter *call_filter, struct packetizer *packetizer,
                     const uint8_t *oldest, const uint8_t *raw, size_t size, uint64_t *count)
{
    call_filter->calls.settle = take_back;
    struct timed_event timed;
    for (const uint8_t *end = raw + size; raw < end; raw += timed.size, ++*count) {
        if (!packetizer_read(packetizer, &call_filter->segment, raw, (size_t)(end - raw), &timed))
            return false;
        if (!timed.goroutine &&
            !stack_filter_add(&call_filter->calls, timed.class, &timed.event, timed.time_ns)) {
            if (timed.class->class->kind == EVENT_RETURN)
                costs_note_dropped_call(&packetizer->costs, timed.event.id & RAW_ID_MASK);
            continue;
        }
        bool is_call = !timed.goroutine && timed.class->has_return;
        if (is_call)
            vec_last(&call_filter->calls.open)->held_at = held_end(call_filter);
        if (!event_copy_add(&call_filter->held, &timed, raw, oldest)) {
            call_filter->calls.open.count -= is_call;
            return false;
        }
    }
    release(call_filter, packetizer);
    return true;
}

void call_filter_expire(struct call_filter *call_filter, struct packetizer *packetizer,
                        uint64_t now_ns)
{
    vec_each (call, &call_filter->calls.open)
        if (call->fate == FATE_OPEN && stack_filter_is_due(call, now_ns))
            call->fate = FATE_KEPT;
    release(call_filter, packetizer);
}
