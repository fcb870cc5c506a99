// Chooses how a value of each type is stored: which pointers are followed, and what is cut.
#pragma once

#include "types/value.h"

struct values; // of args/values.h, which owns the results

enum { DEFAULT_MAX_STRING = 256 };

struct value_options {
    bool follows_pointers; // --args full
    uint32_t max_string;   // in bytes
};

const struct layout *layout_of_type(struct values *values, const struct type *type,
                                    struct value_options options);

// The field takes the value's name.
struct field layout_field(struct values *values, const struct value *value, enum field_role role,
                          struct value_options options);

// `count` elements of `element` at `start`, as in `buf[0:$retval]`: text if they are characters,
// bytes or void, else a sequence. A negative count gives none.
struct field layout_slice_field(struct values *values, const char *name, const struct type *element,
                                const struct expr *start, const struct expr *count,
                                struct value_options options);
