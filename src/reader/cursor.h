// Steps through the events of one packet, checking each. Inline, as it is the reader's hot loop.
#pragma once

#include "abi/packet.h"
#include "reader/payload.h"

struct cursor {
    const struct class_table *classes;
    const uint8_t *at, *end;
    uint64_t end_ns;
    uint64_t shift_ns;          // added to stored times
    struct packet_event header; // of the current event
    struct event event;
};

static inline struct cursor cursor_start(const struct packet *packet,
                                         const struct class_table *classes, uint64_t shift_ns)
{
    return (struct cursor){.classes = classes,
                           .at = packet->bytes,
                           .end = packet->size ? packet->bytes + packet->size : packet->bytes,
                           .end_ns = packet->end_ns + shift_ns,
                           .shift_ns = shift_ns,
                           .event.time_ns = packet->begin_ns + shift_ns};
}

// Moves to the next event. When there is none, `at` is short of `end` if the packet is damaged.
static inline __attribute__((always_inline)) bool cursor_next(struct cursor *cursor)
{
    const uint8_t *payload = packet_get_header(cursor->at, cursor->end, &cursor->header);
    uint64_t time_ns = cursor->header.time_ns + cursor->shift_ns;
    if (!payload || cursor->header.id >= cursor->classes->count ||
        time_ns < cursor->event.time_ns || time_ns > cursor->end_ns)
        return false;

    const struct known_class *class = cursor->classes->items[cursor->header.id];
    const uint8_t *next = NULL;
    // A branch of its own lets the processor go on to the next header before the class is loaded.
    if (class->is_empty)
        next = payload;
    else if (!class->has_fixed_size)
        next = payload_skip(class->class, payload, cursor->end);
    else if (class->size <= (size_t)(cursor->end - payload))
        next = payload + class->size;
    if (!next)
        return false;
    cursor->event.class = class;
    cursor->event.payload = payload;
    cursor->event.size = (uint32_t)(next - payload);
    cursor->event.time_ns = time_ns;
    cursor->at = next;
    return true;
}
