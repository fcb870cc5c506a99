// Generates a batch's code and tables, and copies them into the process.
#pragma once

#include "inject/patches.h"

enum { BATCH_ALIGNMENT = 64 };

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

// Fills in the rest of `batch`, which has its key and its bias.
MUST_USE struct error *patches_build(struct target *target, const struct object *object,
                                     const struct stub_target *stub_target, struct mapper *mapper,
                                     struct patch_batch *batch);
