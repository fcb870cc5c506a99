// The events of a Go object start with a field that has the id of the goroutine. It is 0 where code
// runs on a stack of the thread's own, as the scheduler, signal handlers and C functions do.
#pragma once

#include "event/event.h"

#include <string.h>

struct field goroutine_field(void);

static inline bool goroutine_is_in(const struct event_class *class)
{
    const struct field *first = class->fields;
    return class->field_count && first->role == FIELD_GOROUTINE && !first->is_checked &&
           first->layout->kind == LAYOUT_INTEGER && first->layout->size == sizeof(uint64_t);
}

// The payload must be of a class that has the field.
static inline uint64_t goroutine_read(const uint8_t *payload)
{
    uint64_t id;
    memcpy(&id, payload, sizeof id);
    return id;
}
