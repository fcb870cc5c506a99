// Library types that are shown as what they hold: strings, containers, optionals, smart pointers.
// They are known by name, and their layouts are part of their libraries' ABIs, so they can be read
// where DWARF only declares them, and where a mangled name is all there is. Each is a row of its
// library's table (types/known_rows.h).
#pragma once

#include "types/type.h"

enum known_kind {
    KNOWN_TEXT,
    KNOWN_SEQUENCE,
    KNOWN_ARRAY,
    KNOWN_OPTIONAL,
    KNOWN_POINTER,
    KNOWN_WALKED,  // a container whose elements do not lie in a row
    KNOWN_WRAPPER, // it stands for the `element` at its start, as a stack does for its deque
    KNOWN_TUPLE,   // `element` is a struct of the same size that has the parts as plain members
};

struct known {
    enum known_kind kind;
    const struct type *element; // of a map: a struct of "key" and "value"
    // These see the object through EXPR_SELF.
    const struct expr *address; // TEXT, SEQUENCE, POINTER
    // TEXT, SEQUENCE, ARRAY, WALKED: in elements, or NULL if it takes a walk to count them.
    // OPTIONAL: 0 if it is empty.
    const struct expr *length;
    const struct walk *walk;
    bool is_map;
    int key_order;     // of a tree: 1 if its keys ascend as numbers or bytes, -1 if they descend
    const char *style; // see event/style.h
};

// False for any other type, and for an instance whose layout cannot be told.
bool known_describe(struct arena *arena, const struct type *type, struct known *known);

// Whether `name` is one of the types, or an instance of one of the templates.
bool known_name(const char *name);
// How many of its template arguments known_body() and known_describe() look at, at most.
size_t known_argument_count(const char *name);
// Whether a definition is worth looking for, as that lets expressions name the private members.
bool known_wants_definition(const char *name);

// The text of a template's argument, which is not terminated; or NULL.
const char *known_argument_text(const char *name, size_t index, size_t *length);

// The body of a known type that is only declared, or NULL. It keeps `arguments`.
const struct type_body *known_body(struct arena *arena, const char *name,
                                   const struct type_argument *arguments, size_t argument_count);
