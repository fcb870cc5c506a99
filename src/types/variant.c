#include "types/variant.h"

#include <string.h>

enum { WORD = 8 };

const struct variant *variant_of(struct arena *arena, const struct type *type)
{
    (void)arena;
    return type_is_record(type) ? type_body(type)->variant : NULL;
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

// NULL if that is unavailable.
static const struct expr *is_held(struct arena *arena, const struct value *value,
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
    const struct expr *condition = is_held(arena, value, variant, index);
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

bool variant_find(struct arena *arena, const struct value *value, const char *name,
                  struct value *found)
{
    const struct variant *variant = variant_of(arena, value->type);
    for (size_t i = 0; variant && i < variant->count; i++) {
        if (strcmp(variant->alternatives[i].name, name) == 0) {
            *found = variant_value(arena, value, variant, i);
            return true;
        }
    }
    for (size_t i = 0; variant && i < variant->count; i++) {
        const struct type *type = variant->alternatives[i].type;
        struct type_member member;
        if (type && type_is_record(type) && type_find_member(type, name, &member)) {
            struct value held = variant_value(arena, value, variant, i);
            *found = value_member(arena, &held, &member);
            return true;
        }
    }
    return false;
}
