// Takes the values of a `...` or a va_list, in the order in which va_arg() would.
#pragma once

#include "agent/evaluate.h"
#include "agent/format.h"

struct varargs_walk {
    struct varargs_source source;
    uint32_t integers, floats; // the registers that have been taken
};

// The next value, as 64 bits. `layout` is that of the sequence (abi/varargs.h).
struct outcome varargs_take(struct evaluation *evaluation, const struct program_layout *layout,
                            struct varargs_walk *walk, struct format_value value);
