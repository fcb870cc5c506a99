// What the files that store a payload share. The way in is agent/capture.h.
#pragma once

#include "agent/evaluate.h"

struct capture {
    struct evaluation *evaluation;
    uint8_t *at;
    uint32_t slack;       // the room beyond the least that all values still to come will take
    uint16_t steps_taken; // by the walks so far
    bool is_walking;      // the value in hand is inside a container that is being walked
};

// The layout's `least` is already taken from the slack.
void capture_value(struct capture *capture, const struct program_layout *layout,
                   struct value_object object);
// Stores a sequence that has a walk.
void capture_walked(struct capture *capture, const struct program_layout *layout,
                    struct value_object object);
void capture_variant(struct capture *capture, const struct program_layout *layout,
                     struct value_object object);
void capture_varargs(struct capture *capture, const struct program_layout *layout,
                     const uint8_t *source);
// `text` holds more than `most` bytes if the string is longer.
void capture_string(struct capture *capture, struct fetched text, uint32_t most);

static inline const struct program_layout *capture_layout(const struct capture *capture,
                                                          program_ref reference)
{
    return evaluate_follow(capture->evaluation, reference);
}

static inline void capture_put(struct capture *capture, const void *bytes, size_t size)
{
    runtime_copy(capture->at, bytes, size);
    capture->at += size;
}

#define capture_put_as(capture, type, value)                                                       \
    do {                                                                                           \
        type stored_ = (type)(value);                                                              \
        __builtin_memcpy((capture)->at, &stored_, sizeof stored_);                                 \
        (capture)->at += sizeof stored_;                                                           \
    } while (0)

// Writes the state and, after `between` bytes, the value if it is there and fits.
static inline void capture_if_present(struct capture *capture, uint32_t state, size_t between,
                                      const struct program_layout *layout,
                                      struct value_object object)
{
    if (state == VALUE_OK && layout->least > capture->slack)
        state = VALUE_UNAVAILABLE;
    capture_put_as(capture, uint8_t, state);
    capture->at += between;
    if (state == VALUE_OK) {
        capture->slack -= layout->least;
        capture_value(capture, layout, object);
    }
}
