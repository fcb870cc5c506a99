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

// How many held bytes lie before the first of `calls` whose fate is open.
static size_t bytes_before(struct call_filter *call_filter, struct packetizer *packetizer,
                           struct filtered_calls *calls)
{
    vec_each (call, calls) {
        if (call->fate == FATE_OPEN &&
            held_end(call_filter) - call->held_at > STACK_FILTER_MOST_HELD_BYTES) {
            call->fate = FATE_KEPT;
            packetizer->totals.kept_unfiltered++;
        }
        if (call->fate == FATE_OPEN)
            return call->held_at - call_filter->released;
    }
    return call_filter->held.length;
}

// Passes on all that lies before the first open call.
static void release(struct call_filter *call_filter, struct packetizer *packetizer)
{
    size_t size = bytes_before(call_filter, packetizer, &call_filter->calls.open);
    size_t before_spans = bytes_before(call_filter, packetizer, &call_filter->calls.spans);
    size = before_spans < size ? before_spans : size;
    if (!size)
        return;
    packetizer_add(packetizer, (const uint8_t *)call_filter->held.bytes, size, &(uint64_t){0});
    memmove(call_filter->held.bytes, call_filter->held.bytes + size,
            call_filter->held.length - size);
    strbuf_truncate(&call_filter->held, call_filter->held.length - size);
    call_filter->released += size;
}

// An entry is later than one that is taken back only where a span overlaps it.
static void move_later_entries(struct filtered_calls *calls, uint64_t held_at, size_t size)
{
    for (size_t i = calls->count; i && calls->items[i - 1].held_at > held_at; i--)
        calls->items[i - 1].held_at -= size;
}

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
    move_later_entries(&calls->open, call->held_at, end - offset);
    move_later_entries(&calls->spans, call->held_at, end - offset);
}

bool call_filter_add(struct call_filter *call_filter, struct packetizer *packetizer,
                     const uint8_t *oldest, const uint8_t *raw, size_t size, uint64_t *count)
{
    call_filter->calls.settle = take_back;
    call_filter->calls.totals = &packetizer->totals;
    struct timed_event timed;
    for (const uint8_t *end = raw + size; raw < end; raw += timed.size, ++*count) {
        if (!packetizer_read(packetizer, &call_filter->segment, raw, (size_t)(end - raw), &timed))
            return false;
        struct stack_filter *calls = &call_filter->calls;
        bool is_kept = timed.span
                           ? stack_filter_add_span(calls, &timed)
                           : timed.goroutine ||
                                 stack_filter_add(calls, timed.class, &timed.event, timed.time_ns);
        struct filtered_calls *open = timed.span ? &calls->spans : &calls->open;
        bool is_call = !timed.goroutine && timed.class->has_return;
        if (is_call)
            vec_last(open)->held_at = held_end(call_filter);
        if (!is_kept) {
            if (timed.class->class->kind == EVENT_RETURN)
                costs_note_dropped_call(&packetizer->costs, timed.event.id & RAW_ID_MASK);
            continue;
        }
        if (!timed.class->has_goroutine && !timed.class->is_nested_span &&
            timed.class->class->kind == EVENT_UNWIND) {
            uint64_t landing; // its first field
            memcpy(&landing, raw + sizeof timed.event, sizeof landing);
            stack_filter_abandon_below(&call_filter->calls, landing);
        }
        if (!event_copy_add(&call_filter->held, &timed, raw, oldest)) {
            open->count -= is_call;
            return false;
        }
    }
    release(call_filter, packetizer);
    return true;
}

static void keep_due(struct filtered_calls *calls, uint64_t now_ns)
{
    vec_each (call, calls)
        if (call->fate == FATE_OPEN && stack_filter_is_due(call, now_ns))
            call->fate = FATE_KEPT;
}

void call_filter_expire(struct call_filter *call_filter, struct packetizer *packetizer,
                        uint64_t now_ns)
{
    keep_due(&call_filter->calls.open, now_ns);
    keep_due(&call_filter->calls.spans, now_ns);
    if (now_ns == UINT64_MAX) // their ends may be lost, and no frame would tell
        call_filter->calls.spans.count = 0;
    release(call_filter, packetizer);
}
