// The state of a program (abi/program.h) that runs at a hit.
#pragma once

#include "abi/program.h"
#include "agent/fetch.h"

// The object whose value is being stored.
struct value_object {
    const uint8_t *bytes; // safe to read
    uint64_t address;     // in the program, or 0 if it has none
};

struct evaluation {
    const struct program *program;
    const struct hit *hit;
    struct fetch fetch;
    struct value_object self;
    const uint64_t *walked; // the variables of the walk in hand (agent/walk.h)
    uint32_t steps_left;    // for that walk and those around it
};

// The state of a saved value that pointed into its goroutine's stack. Go may move that, so the
// value counts from the stack's end.
enum { SAVED_ON_GO_STACK = 0xfe };

struct outcome {
    uint64_t value;
    uint32_t state; // as in struct fetched
};

static inline const void *evaluate_follow(const struct evaluation *evaluation, uint64_t reference)
{
    return (const uint8_t *)evaluation->program + reference;
}
