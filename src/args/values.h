// Finds a function's signature in the best source there is, and places each parameter and the
// result. args/layout.h then says how to store them.
// A `values` serves one image, and owns all that it returns.
#pragma once

#include "libc/functions.h"
#include "types/declarations.h"
#include "types/dwarf_search.h"
#include "types/dynamic.h"

struct values;

// The image must outlive it, and so must the declarations that it is given later, which may be
// NULL.
NEVER_NULL struct values *values_new(struct image *image);
void values_free(struct values *values);
DEFINE_SCOPED(values)

struct debug_info *values_debug_info(struct values *values);
struct dynamic_types *values_dynamic_types(struct values *values);

// A type for a cast, without `*`: built in, from DWARF near `address`, or declared. Else NULL.
const struct type *values_find_type(struct values *values, struct declarations *declarations,
                                    uint64_t address, const char *name);

struct call_values {
    const struct signature *signature;
    // As found at the function's first instruction, each with a unique name: "this" first if there
    // is one, and "arg0", "arg1"... for the unnamed.
    const struct value *parameters;
    size_t parameter_count;
    const struct value *result;       // "retval", as found at the return; NULL if void or not known
    bool is_guessed;                  // some of these are
    const struct libc_function *libc; // NULL unless it is the C library's
};

// From DWARF, else a prototype or header, else graft's own prototypes, else a mangled name.
// `symbol` is the name that was asked for, or NULL; the function's other names are tried after it.
// NULL if no source knows it.
const struct call_values *values_of_function(struct values *values,
                                             struct declarations *declarations,
                                             const struct function *function, const char *symbol);

// Why the declarations say nothing of a function, if they do have its name.
enum declaration_miss values_find_miss(struct values *values, struct declarations *declarations,
                                       const struct function *function, const char *symbol);

// A copy of `call`, which may be NULL, in which all that is available is marked as guessed.
const struct call_values *values_as_guessed(struct arena *arena, const struct call_values *call);

// The parameters of an inlined copy as it starts, which only DWARF can place; NULL if it has no
// types for them. With `is_in_doubt` they are all marked as guessed.
const struct call_values *values_of_inlined_copy(struct values *values,
                                                 const struct inlined_copy *copy, bool is_in_doubt);

// For `$argN` with no signature: where integer argument `index` is at the first instruction of the
// function at `address`, and an integer result at its return. Both have the type long.
struct value values_raw_argument(struct values *values, uint64_t address, unsigned index);
struct value values_raw_result(struct values *values, uint64_t address);
