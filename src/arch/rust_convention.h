// rustc's own calling convention. Rust promises none, so this is what its versions are known to do.
#pragma once

#include "types/rust_scalars.h"
#include "types/value.h"

struct rust_call {
    struct value *result; // NULL for none
    struct value *parameters;
    size_t count;
    // What goes before the parameters, and DWARF does not list: a closure's environment.
    unsigned hidden_integers, hidden_floats;
    bool spreads_last; // it is a tuple, whose fields are passed one by one
};

// As convention_place(), for one reading of the types.
void rust_convention_place(struct arena *arena, struct rust_reading *reading,
                           struct rust_call call);
// The same for a function that is extern "C".
void rust_convention_place_as_c(struct arena *arena, struct rust_reading *reading,
                                struct rust_call call);
