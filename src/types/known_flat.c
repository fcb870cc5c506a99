// The shapes whose elements lie in a row (types/known_rows.h).
#include "types/known_rows.h"

static bool describe_counted(const struct known_instance *instance, struct known *known)
{
    (void)instance;
    return type_size(known->element) > 0;
}

static bool describe_bounded(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    known->length = expr_binary(arena, EXPR_DIVIDE,
                                expr_binary(arena, EXPR_SUBTRACT, known->length, known->address),
                                expr_constant(arena, type_size(known->element)));
    // A vector<bool> packs its elements into bits, and has a row of its own.
    return type_size(known->element) > 0 && type_strip(known->element)->kind != TYPE_BOOL;
}

static bool describe_prefixed(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    known->length =
        expr_load(arena, expr_offset(arena, known->address, -3L * KNOWN_WORD), KNOWN_WORD);
    return type_size(known->element) > 0;
}

// A short text lies in the object, after a byte that has twice its length.
static bool describe_short_or_long(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    const struct expr *first = expr_self(arena, 0, 1), *one = expr_constant(arena, 1);
    const struct expr *is_long = expr_binary(arena, EXPR_AND, first, one);
    const struct expr *inside = expr_offset(arena, expr_unary(arena, EXPR_SELF_ADDRESS, NULL),
                                            (int64_t)type_size(known->element));
    known->address = expr_select(arena, is_long, known->address, inside);
    known->length = expr_select(arena, is_long, known->length,
                                expr_binary(arena, EXPR_SHIFT_RIGHT, first, one));
    return type_size(known->element) > 0;
}

static bool has_fixed_extent(const struct type_body *body)
{
    return body->argument_count > 1 && !body->arguments[1].type &&
           body->arguments[1].number != UINT64_MAX;
}

static bool describe_span(const struct known_instance *instance, struct known *known)
{
    if (has_fixed_extent(instance->body))
        known->length = expr_constant(instance->arena, instance->body->arguments[1].number);
    else if (instance->body->size < 2UL * KNOWN_WORD)
        return false;
    return type_size(known->element) > 0;
}

static bool declare_span(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    (void)row;
    const struct type *words =
        type_array_of(arena, type_builtin("size_t"), has_fixed_extent(body) ? 1 : 2);
    return known_hold(arena, &words, 1, body);
}

static bool describe_array(const struct known_instance *instance, struct known *known)
{
    const struct type_body *body = instance->body;
    uint64_t size = type_size(known->element);
    known->length = expr_constant(instance->arena, size ? body->size / size : 0);
    return size && has_fixed_extent(body) && body->arguments[1].number == known->length->value;
}

static bool declare_array(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    (void)row;
    if (!has_fixed_extent(body) || !body->arguments[1].number)
        return false;
    const struct type *array =
        type_array_of(arena, body->arguments[0].type, body->arguments[1].number);
    return known_hold(arena, &array, 1, body);
}

const struct known_shape shape_counted = {KNOWN_SEQUENCE, describe_counted, NULL};
const struct known_shape shape_bounded = {KNOWN_SEQUENCE, describe_bounded, NULL};
const struct known_shape shape_prefixed = {KNOWN_SEQUENCE, describe_prefixed, NULL};
const struct known_shape shape_short_or_long = {KNOWN_SEQUENCE, describe_short_or_long, NULL};
const struct known_shape shape_span = {KNOWN_SEQUENCE, describe_span, declare_span};
const struct known_shape shape_array = {KNOWN_ARRAY, describe_array, declare_array};
