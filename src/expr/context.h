// The kinds of --context, and the fields that record them.
#pragma once

#include "args/layout.h"
#include "expr/scope.h"

struct fields {
    VEC_OF(struct field);
};

struct context {
    const char *text; // as typed
    const struct context_type *type;
    const char *name;      // of a register, or of the field for memory
    const char *type_name; // of the memory
    const char *symbol;    // where it is; NULL for an address
    uint64_t offset;
};

// Borrows `text`.
MUST_USE struct error *context_parse(struct arena *arena, const char *text,
                                     struct context *context);

// Adds its fields. A backtrace or a caller is the same at a call's return, and is left out there.
MUST_USE struct error *context_add_fields(const struct context *context, const struct scope *scope,
                                          struct value_options options, bool is_at_return,
                                          struct fields *fields);

struct field context_procname_field(const char *name, enum field_role role);
