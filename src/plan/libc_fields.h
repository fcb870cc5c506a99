// The fields that libc/functions.txt gives a function of the C library, beyond those of its types.
//
// Where the types are those of a debug file or of --header, a field keeps its name and its type in
// JSON. If its better form has another type, the two are both recorded.
#pragma once

#include "expr/compile.h"
#include "expr/context.h"

struct call_fields {
    const struct scope *scope;
    struct value_options options;
    struct fields *at_entry, *at_return;
    struct saved *saved;
};

// Improves the fields of the parameters and the result, which are all that there are so far.
void libc_fields_refine(const struct call_fields *call);
// Renames one of `fields` whose name a --field wants. False if a debug file or the user has
// declared it under that name.
bool libc_fields_give_way(const struct scope *scope, const struct fields *fields,
                          struct field *field);
// Adds errno, and the outputs whose names no other field has. Returns the name of the first for
// which no saved value is left, or NULL.
const char *libc_fields_add_returned(const struct call_fields *call);

// For --args inout: adds each pointer to something that the function may have changed. Returns the
// name of the first for which no saved value is left, or NULL.
const char *libc_fields_add_inout(const struct call_fields *call);
