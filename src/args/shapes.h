// The shapes that the call of a function with a mangled name may have: which hidden pointers come
// before its parameters. The name and the code rule some out, and args/infer.c weighs the rest.
#pragma once

#include "args/placement.h"

enum { MAX_SHAPES = 4 };

struct shape {
    bool has_buffer;
    bool has_object; // `this`, or the table
    // For each parameter of an unknown type, what stands in for that; all are two words for NULL.
    const struct type *const *stand_ins;
};

struct inquiry {
    struct values *values;
    const struct function *function;
    const struct mangled_function *mangled;
    const struct signature *signature;
    struct arena scratch;

    enum scope_kind scope;
    bool may_have_object, needs_object;
    bool is_result_unknown;
    enum buffer_evidence buffer;
    struct register_use use;
    size_t first_unknown, unknown_count; // among the parameters
    bool reads_stack;
    bool fills_first; // it returns its first argument, and has stored something there
};

// The values in the order of the call: the buffer, the optional pointer and the parameters.
struct trial {
    struct value *all;
    size_t count;
    struct value *object, result;
    uint64_t registers;
};

// Fills in an inquiry that has its first four members, and lists at least one shape.
// `is_in_doubt` says that even those may all be wrong.
size_t shapes_list(struct inquiry *inquiry, struct shape shapes[MAX_SHAPES], bool *is_in_doubt);

struct trial shapes_try(struct inquiry *inquiry, struct arena *arena, struct shape shape);
// The value of the signature's parameter `index`.
struct value *shapes_parameter(const struct inquiry *inquiry, const struct trial *trial,
                               size_t index);
// Only the first `trusted` values of the trial are known to have the types that it gives them.
bool shapes_is_refuted(const struct inquiry *inquiry, const struct trial *trial, size_t trusted);

// Whether it is a named type, of which nothing says how it is passed.
bool shapes_is_unknown(const struct type *type);
bool shapes_is_address(const struct value *value);
