// What the files that store a payload share. The way in is agent/capture.h.
#pragma once

#include "agent/evaluate.h"

struct capture {
    struct evaluation *evaluation;
    uint8_t *at;
    uint32_t slack;  // the room beyond the least that all values still to come will take
    bool is_walking; // the value in hand is inside a container that is being walked
};

// The layout's `least` is already taken from the slack.
void capture_value(struct capture *capture, const struct program_layout *layout,
                   struct value_object object);
// Stores a sequence that has a walk.
void capture_walked(struct capture *capture, const struct program_layout *layout,
                    struct value_object object);
void capture_variant(struct capture *capture, const struct program_layout *layout,
                     struct value_object object);
