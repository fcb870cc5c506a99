// Which bytes of an object hold its value, and whether what was seen done to them fills them.
#pragma once

#include "args/object_use.h"

struct shape_group {
    enum { GROUP_ARRAY, GROUP_TEXT, GROUP_UNION, GROUP_ROW, GROUP_BOUNDS } kind;
    int64_t start, end;
};

struct object_shape {
    int64_t size; // no more than MAX_JUDGED_BYTES
    struct shape_byte {
        uint8_t value_bits;  // the others are padding
        bool is_optional;    // of a union or a text, which a program may leave partly unset
        bool is_constructed; // by a constructor, and not by a list of initialisers
        bool is_near_bits;   // reading a bit-field reads it too
    } * bytes;
    vec(struct shape_group) groups;
    bool has_container; // or a string, or a smart pointer
};

void object_shape_init(struct object_shape *shape, struct arena *arena, const struct type *type);
// Elements whose number only the program knows, as those of a C string. They are filled or not as
// one.
void object_shape_init_row(struct object_shape *shape, struct arena *arena,
                           const struct type *element);
void object_shape_fini(struct object_shape *shape);

struct filling {
    bool has_gaps;
    bool has_doubt; // a member is only seen to be cleared, and a later store may have been dropped
};

// Flags the bytes that neither the function's `use` nor a caller's `stores` show to be filled.
struct filling object_shape_find_gaps(const struct object_shape *shape, const struct byte_use *use,
                                      const struct byte_use *stores, bool *is_missing);
