// Collects the landmarks (abi/unwind_row.h) of code as it is generated.
#pragma once

#include "abi/unwind_row.h"
#include "base/vec.h"

// A zeroed one is empty. Until the two lists are laid out, a landmark's `rules` is an index.
struct landmarks {
    VEC_OF(struct landmark);
    vec(struct landmark_rules) rules;
};

void landmarks_fini(struct landmarks *landmarks);
#define scoped_landmarks __attribute__((cleanup(landmarks_fini))) struct landmarks

// From `offset` on, the code stands in for the instruction at file address `address`, with the
// stack pointer `depth` bytes lower than there.
void landmarks_add_stand_in(struct landmarks *landmarks, size_t offset, uint64_t address,
                            int32_t depth);

// Adds those of `more`, whose code lies at `offset`.
void landmarks_append(struct landmarks *landmarks, const struct landmarks *more, size_t offset);
