// What the names in an expression mean at one probe.
#pragma once

#include "args/values.h"
#include "expr/syntax.h"

enum scope_kind {
    SCOPE_CALL,        // a function's entry and return
    SCOPE_START,       // a function's first instruction
    SCOPE_INSTRUCTION, // any other
    SCOPE_SDT,
};

// Which of a function's calls come to a probe.
enum scope_reach {
    REACH_FUNCTION,      // all, since it is at the function's first instruction
    REACH_OWN_IMPORT,    // those of one object, where that imports it
    REACH_SHARED_IMPORT, // the same, and others through a pointer (image/imports.h)
};

enum scope_span { SCOPE_NO_SPAN, SCOPE_NESTED_SPAN, SCOPE_KEYED_SPAN };

struct scope {
    enum scope_kind kind;
    enum scope_reach reach;
    struct arena *arena;
    struct image *image;
    struct values *values;
    struct declarations *declarations; // for the types that an expression names, or NULL
    const char *name;                  // of the probe, for messages
    uint64_t address;
    struct viewpoint from;          // at a line, or in an inlined copy
    const struct call_values *call; // NULL if the types are not known, or were not needed
    const struct value *arguments;  // parameters, or SDT operands
    size_t argument_count;
    bool has_return;
    bool has_goroutine;
    enum scope_span span; // that starts here
};

struct scopes {
    VEC_OF(struct scope);
};

// `call` may be NULL.
static inline void scope_set_call(struct scope *scope, const struct call_values *call)
{
    scope->call = call;
    scope->arguments = call ? call->parameters : NULL;
    scope->argument_count = call ? call->parameter_count : 0;
}

static inline struct viewpoint scope_viewpoint(const struct scope *scope)
{
    return scope->from.copy ? scope->from : (struct viewpoint){.address = scope->address};
}

// `is_from_entry` says that the value is found only at the call's entry, not at its return.
struct named_value {
    struct value value;
    bool is_from_entry;
};

// Whether a plain name stands for the result, as it does in LTTng, whose field is "retval"; or for
// one of the results of a Go function.
bool scope_names_result(const struct scope *scope, const char *name);

// An argument, a variable, a symbol or an enumerator. `hint` is the type that it is compared with,
// or NULL.
MUST_USE struct error *scope_find_name(const struct scope *scope, const struct expr_source *source,
                                       const struct node *node, const struct type *hint,
                                       struct named_value *found);
MUST_USE struct error *scope_find_argument(const struct scope *scope,
                                           const struct expr_source *source,
                                           const struct node *node, struct value *value);
MUST_USE struct error *scope_find_result(const struct scope *scope,
                                         const struct expr_source *source, const struct node *node,
                                         struct value *value);

// Parameter `index` of a function of the C library, which may be one in its `...`. It is
// unavailable if the signature has no such parameter.
struct value scope_libc_parameter(const struct scope *scope, size_t index);

// `type` need not be an enum, and may be NULL.
bool scope_find_enumerator(const struct type *type, const char *name, uint64_t *number);
