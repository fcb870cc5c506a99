// The values that a variadic function was passed. They are stored as a sequence, whose element is a
// struct of a byte for the kind, 64 bits, and a string that is null for any kind but text. The
// numbers of the kinds are part of the trace format.
#pragma once

#include <stdint.h>

enum vararg_kind {
    VARARG_NONE,
    VARARG_SIGNED,
    VARARG_UNSIGNED,
    VARARG_HEX,
    VARARG_OCTAL,
    VARARG_CHARACTER,
    VARARG_FLOAT, // the bits of the nearest double
    VARARG_ADDRESS,
    VARARG_TEXT,
};

enum { MAX_VARARGS = 32, MAX_FORMAT_BYTES = 2048 };

// The object from which such a sequence is stored. The layout's `address` gives the integer
// register of number `index` among those that are left, and its `length` the floating-point one.
struct varargs_source {
    uint64_t format;
    uint64_t stack; // the first value that is not in a register
    uint64_t integer_count, float_count;
    uint64_t integer_area, float_area; // where a va_list keeps them
    uint64_t index;
};
_Static_assert(sizeof(struct varargs_source) == 56, "shared layout");
