// An event as a reader has it, and the walk over its fields. Its payload has passed payload_skip().
#pragma once

#include "event/stored.h"
#include "reader/registry.h"

struct event {
    const struct known_class *class;
    const uint8_t *payload;
    uint32_t size;
    uint64_t time_ns;
    // Set for the return that the reader supplies to a tail call, or at a jump. The payload is then
    // of this class, the real event's, and only its result can be of use.
    const struct known_class *lender;
};

// A walk over the fields of an event, which starts as `{.event = event}`.
struct field_walk {
    const struct event *event;
    const struct field *field;
    struct stored_value value;
    bool is_guessed;
    uint32_t index;
    const uint8_t *next;
};

bool field_walk_next(struct field_walk *walk);
// Walks on to the field called `name`.
bool field_walk_find(struct field_walk *walk, const char *name);

// The "duration_ns" of a kernel event, or 0.
uint64_t event_duration_ns(const struct event *event);
