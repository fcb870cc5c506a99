// A call whose parameters and result are being given their registers and stack slots.
#pragma once

#include "args/state.h"

struct call_placement {
    const struct function *function;
    const struct signature *signature;
    struct value *parameters; // one for each of the signature
    struct value *result;     // NULL if there is none
};

// Gives the values their types, and no places.
struct call_placement placement_new(struct values *values, const struct function *function,
                                    const struct signature *signature);
// Whether an optimiser may have changed how the function is called.
bool placement_is_clone(struct values *values, const struct function *function);
bool placement_is_local(const struct function *function);
// Makes unavailable what these registers would hold of the value.
void placement_drop_registers(struct value *value, uint64_t registers);
// Where integer argument `index` is at a function's first instruction, as a long.
struct value placement_integer_argument(struct values *values, unsigned index);
