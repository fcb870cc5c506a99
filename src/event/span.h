// The events of a span (abi/spans.h) are an entry and a return that start with the span's number,
// which pairs them. One that never ends may get an EVENT_UNWIND with that number instead.
//
// The number of a span that nests is unique on its thread, and that of one with a key in its
// process. The second kind is on no thread's stack, and is routed as if it were a goroutine.
#pragma once

#include "event/event.h"

#include <string.h>

// Sets the number of a span that has a key apart from the ids of goroutines.
#define SPAN_AS_GOROUTINE (1ULL << 41)

struct field span_field(bool has_key);

static inline bool span_field_is_first(const struct event_class *class, enum field_role role)
{
    const struct field *first = class->fields;
    return class->field_count && first->role == role && !first->is_checked &&
           first->layout->kind == LAYOUT_INTEGER && first->layout->size == sizeof(uint64_t);
}

static inline bool span_is_nested(const struct event_class *class)
{
    return span_field_is_first(class, FIELD_SPAN);
}

static inline bool span_has_key(const struct event_class *class)
{
    return span_field_is_first(class, FIELD_KEYED_SPAN);
}

// The payload must be of a class that has the field.
static inline uint64_t span_read(const uint8_t *payload)
{
    uint64_t number;
    memcpy(&number, payload, sizeof number);
    return number;
}

// What makes a probe the start or the end of a span.
struct span_site {
    const char *identity;   // the same for all sites of one --until, in any plan
    const struct expr *key; // or, if it has none, the frame address
    bool has_key, is_end;
    bool is_local;       // see struct program_span
    bool precedes_entry; // of a traced function that starts at the same instruction
};
