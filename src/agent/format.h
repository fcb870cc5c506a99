// Finds out from a format of printf which values its caller has passed. Any bytes are harmless.
#pragma once

#include "abi/varargs.h"

#include <stdbool.h>

enum { FORMAT_NO_PRECISION = -1, FORMAT_PRECISION_BEFORE = -2 /* in the value before */ };

struct format_value {
    uint8_t kind; // enum vararg_kind
    uint8_t size; // in bytes
    int16_t precision;
};

struct format_values {
    struct format_value items[MAX_VARARGS];
    uint32_t count;
    bool is_cut; // more may follow, whose kinds or places can't be told
};

// `format` ends at a NUL. If none is among its `size` bytes, it goes on beyond them.
void format_read(const uint8_t *format, uint32_t size, struct format_values *values);
