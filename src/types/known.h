// Library types that are shown as what they hold: strings, containers, optionals, smart pointers.
// They are known by name, and their layouts are part of their libraries' ABIs, so they can be read
// where DWARF only declares them, and where a mangled name is all there is.
#pragma once

#include "types/type.h"

enum known_kind { KNOWN_TEXT, KNOWN_SEQUENCE, KNOWN_ARRAY, KNOWN_OPTIONAL, KNOWN_POINTER };

struct known {
    enum known_kind kind;
    const struct type *element;
    // These see the object through EXPR_SELF.
    const struct expr *address; // TEXT, SEQUENCE, POINTER
    const struct expr *length;  // TEXT, SEQUENCE, ARRAY: in elements. OPTIONAL: 0 if it is empty
};

// False for any other type, and for an instance whose layout differs, as with a stateful allocator.
bool known_describe(struct arena *arena, const struct type *type, struct known *known);

// Whether `name` is an instance of one of the templates.
bool known_name(const char *name);

// The body of a known type that is only declared, or NULL. It keeps `arguments`.
const struct type_body *known_body(struct arena *arena, const char *name,
                                   const struct type_argument *arguments, size_t argument_count);
