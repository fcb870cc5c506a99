// Places the parameters of a Go function, of which DWARF may list only some.
//
// Go never rewrites a signature, so the convention places all once the list is whole. The runtime
// knows how much room the arguments take and has an outline of the first few, which shows whether
// it is. If not, every way to fill the gaps is tried against those, the registers that the
// function spills and DWARF's locations, and a parameter has the place on which all that fit agree.
// If they don't, or none fits, args/go_located.h decides.
#pragma once

#include "arch/go_convention.h"
#include "args/state.h"
#include "image/go_outline.h"
#include "types/go.h"

struct go_parameters {
    // With the dictionary of a generic function, and with those that DWARF lacks if it is known
    // where they stand. Those have no type and no place.
    struct parameter *parameters;
    struct value *values;
    size_t count;
    size_t counted;     // none is left out among this many
    bool has_positions; // none is left out
    bool has_end;
    struct go_allocator end; // after the last parameter
};

struct go_parameters go_parameters_place(struct values *values,
                                         const struct go_description *function,
                                         struct go_arguments arguments, bool is_abi0);

// It has no parameters, and is not whole, if the file lacks the symbol that leads to it.
struct go_outline go_parameters_outline(struct values *values, struct go_arguments arguments);
