// Finds one parameter of a function that an optimiser has rewritten, where the calling convention
// no longer says where it is.
#pragma once

#include "args/placement.h"

// The value at a location that LLVM gives for the first instruction. `expected` is where the
// convention would have put it.
struct value rewritten_read_llvm_location(struct arena *arena, const struct value *located,
                                          const struct value *expected);

// A parameter that lives in the frame arrives in what the prologue stores there. Unavailable if no
// such store is seen.
struct value rewritten_find_spilled(struct values *values, const struct function *function,
                                    const char *name, const struct type *type);

// The same for code that is not optimised, which copies through further slots, and keeps the
// address of what it is given by address.
struct value rewritten_find_unoptimised(struct values *values, const struct function *function,
                                        const char *name, const struct type *type);

// A parameter that a clone has lost, as its call sites give it. A constant if they all agree.
struct value rewritten_simplify_passed(struct values *values, const struct function *function,
                                       struct value passed);
