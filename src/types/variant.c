#include "types/variant.h"

#include "base/vec.h"
#include "types/spelling.h"

#include <string.h>

enum { WORD = 8 };

const struct variant *variant_of(struct arena *arena, const struct type *type)
{
    if (!type_is_record(type))
        return NULL;
    return type_body(type)->variant
               ?: (type_strip(type)->is_rust ? rust_wrapper_describe : std_variant_describe)(arena,
                                                                                             type);
}

const struct expr *variant_tag(struct arena *arena, uint64_t offset, uint32_t size)
{
    if (size <= WORD)
        return expr_self(arena, offset, size);
    return expr_select(arena, expr_self(arena, offset + WORD, WORD),
                       expr_constant(arena, UINT64_MAX), expr_self(arena, offset, WORD));
}

const struct expr *variant_file_address(struct arena *arena, const struct expr *pointer)
{
    const struct expr *bias = expr_new(arena, (struct expr){.op = EXPR_ADDRESS});
    return expr_select(arena, pointer, expr_binary(arena, EXPR_SUBTRACT, pointer, bias),
                       expr_constant(arena, 0));
}

// Whether `key` is that of one of `count` alternatives. The tree is balanced, as depth is limited.
static const struct expr *has_any_key(struct arena *arena, const struct expr *key,
                                      const struct variant_alternative *first, size_t count)
{
    if (count > 1)
        return expr_binary(arena, EXPR_OR, has_any_key(arena, key, first, count / 2),
                           has_any_key(arena, key, first + count / 2, count - count / 2));
    return first->is_default
               ? expr_constant(arena, 0)
               : expr_binary(arena, EXPR_EQUAL, key, expr_constant(arena, first->key));
}

const struct expr *variant_is_held(struct arena *arena, const struct value *value,
                                   const struct variant *variant, size_t index)
{
    const struct expr *key = value_bind(arena, variant->selector, value);
    if (!key)
        return NULL;
    if (!variant->alternatives[index].is_default)
        return has_any_key(arena, key, &variant->alternatives[index], 1);
    return expr_unary(arena, EXPR_NOT,
                      has_any_key(arena, key, variant->alternatives, variant->count));
}

struct value variant_value(struct arena *arena, const struct value *value,
                           const struct variant *variant, size_t index)
{
    const struct variant_alternative *alternative = &variant->alternatives[index];
    const struct expr *condition = variant_is_held(arena, value, variant, index);
    struct value held;
    if (!alternative->type)
        held = value_from_bits(arena, type_builtin("bool"), condition);
    else if (alternative->address)
        held = value_at_address(alternative->type, value_bind(arena, alternative->address, value));
    else
        held = value_part(arena, value, alternative->offset, alternative->type);
    held.is_guessed = value->is_guessed;
    return alternative->type ? value_only_if(arena, condition, held) : held;
}

bool variant_is_named(struct arena *arena, const struct variant_alternative *alternative,
                      const char *name)
{
    return strcmp(alternative->name, name) == 0 ||
           strcmp(spelling_bare_name(arena, alternative->name), name) == 0;
}

// A value that is there while one alternative is held.
struct held_value {
    const struct expr *condition;
    struct value value;
    const struct expr *bits; // its address or its number
};

struct held_values {
    VEC_OF(struct held_value);
};

static void add_choice(struct arena *arena, const struct value *whole,
                       const struct variant *variant, size_t index, struct value value,
                       struct held_values *choices)
{
    vec_push(choices,
             (struct held_value){variant_is_held(arena, whole, variant, index), .value = value});
}

// The last one needs no test, as its own value fails where it is not held.
static struct held_value join(struct arena *arena, const struct held_value *first, size_t count)
{
    if (count == 1)
        return *first;
    struct held_value a = join(arena, first, count / 2),
                      b = join(arena, first + count / 2, count - count / 2);
    if (!a.condition || !a.bits || !b.condition || !b.bits)
        return a.condition && a.bits ? a : b;
    return (struct held_value){expr_binary(arena, EXPR_OR, a.condition, b.condition),
                               .bits = expr_select(arena, a.condition, a.bits, b.bits)};
}

static bool is_number(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return kind == TYPE_FLOAT ||
           ((kind == TYPE_INTEGER || kind == TYPE_BOOL || kind == TYPE_ENUM) &&
            type_size(type) <= WORD);
}

static bool is_alike(const struct type *a, const struct type *b)
{
    a = type_strip(a);
    b = type_strip(b);
    if (a == b || a->kind != b->kind || type_size(a) != type_size(b))
        return a == b;
    if (type_is_pointer(a) || a->kind == TYPE_ARRAY)
        return is_alike(a->target, b->target);
    return a->name && b->name && strcmp(a->name, b->name) == 0;
}

// They become doubles if one is a float, and else keep a type that they all have.
static struct value join_numbers(struct arena *arena, struct held_values *choices)
{
    const struct type *type = choices->items->value.type;
    bool has_float = false;
    vec_each (choice, choices) {
        has_float |= type_strip(choice->value.type)->kind == TYPE_FLOAT;
        type = is_alike(type, choice->value.type) ? type : type_builtin("long");
    }
    vec_each (choice, choices) {
        const struct type *own = type_strip(choice->value.type);
        choice->bits = value_number(arena, &choice->value);
        if (choice->bits && has_float && own->kind != TYPE_FLOAT)
            choice->bits = expr_unary(
                arena, own->is_signed ? EXPR_FLOAT_FROM_SIGNED : EXPR_FLOAT_FROM_UNSIGNED,
                choice->bits);
    }
    return value_from_bits(arena, has_float ? type_builtin("double") : type,
                           join(arena, choices->items, choices->count).bits);
}

// One value for all. Where their types do not allow that, it is for those that are like the first.
static bool join_choices(struct arena *arena, const struct value *whole,
                         struct held_values *choices, struct value *joined)
{
    if (!choices->count)
        return false;
    *joined = choices->items->value;
    bool are_numbers = true;
    scoped_vec struct held_values alike = {0};
    vec_each (choice, choices) {
        are_numbers &= is_number(choice->value.type);
        choice->bits = value_address(arena, &choice->value);
        if (choice->bits && is_alike(choice->value.type, joined->type))
            vec_push(&alike, *choice);
    }
    if (are_numbers && choices->count > 1 && alike.count < choices->count)
        *joined = join_numbers(arena, choices);
    else if (alike.count > 1)
        *joined = value_at_address(joined->type, join(arena, alike.items, alike.count).bits);
    joined->is_guessed = whole->is_guessed;
    return true;
}

bool variant_find_in(struct arena *arena, const struct value *value, const struct variant *variant,
                     const char *name, struct value *found)
{
    scoped_vec struct held_values choices = {0};
    for (size_t i = 0; variant && i < variant->count; i++)
        if (variant_is_named(arena, &variant->alternatives[i], name))
            add_choice(arena, value, variant, i, variant_value(arena, value, variant, i), &choices);
    bool is_alternative = choices.count;
    for (size_t i = 0; variant && !is_alternative && i < variant->count; i++) {
        const struct type *type = variant->alternatives[i].type;
        struct type_member member;
        if (type && type_find_member(type, name, &member)) {
            struct value held = variant_value(arena, value, variant, i);
            add_choice(arena, value, variant, i, value_member(arena, &held, &member), &choices);
        }
    }
    return join_choices(arena, value, &choices, found);
}

bool variant_find(struct arena *arena, const struct value *value, const char *name,
                  struct value *found)
{
    return variant_find_in(arena, value, variant_of(arena, value->type), name, found);
}

bool variant_find_number(struct arena *arena, const struct value *value, struct value *found)
{
    const struct variant *variant = variant_of(arena, value->type);
    scoped_vec struct held_values choices = {0};
    for (size_t i = 0; variant && i < variant->count; i++) {
        const struct variant_alternative *one = &variant->alternatives[i];
        if (one->type && is_number(one->type) && variant_stands_for(one))
            add_choice(arena, value, variant, i, variant_value(arena, value, variant, i), &choices);
    }
    return join_choices(arena, value, &choices, found);
}
