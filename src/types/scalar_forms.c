#include "types/scalar_forms.h"

enum { WORD = 8, WORD_BITS = 64 };

static const struct type *plain_integer(struct arena *arena, const struct type *type)
{
    struct type plain = *type;
    plain.is_bit_precise = false;
    return type_new(arena, plain);
}

static const struct expr *with(struct arena *arena, const struct expr *a, enum expr_op op,
                               uint64_t number)
{
    return expr_binary(arena, op, a, expr_constant(arena, number));
}

// The bits of a double, which holds every half exactly.
static const struct expr *from_half(struct arena *arena, const struct expr *half)
{
    enum { FRACTION = 10, SIGN = 0x8000, EXPONENT = 0x7c00, WIDER = 52 - FRACTION };
    const uint64_t one_binade = 1ULL << 52;
    const struct expr *size = with(arena, half, EXPR_AND, SIGN - 1);
    const struct expr *moved = with(arena, size, EXPR_SHIFT_LEFT, WIDER);
    const struct expr *large = expr_select(arena, with(arena, size, EXPR_LESS, EXPONENT),
                                           with(arena, moved, EXPR_ADD, (1023 - 15) * one_binade),
                                           with(arena, moved, EXPR_OR, 2047 * one_binade));
    const struct expr *tiny = with(arena, expr_unary(arena, EXPR_FLOAT_FROM_UNSIGNED, size),
                                   EXPR_SUBTRACT, 24 * one_binade);
    const struct expr *magnitude = expr_select(arena, with(arena, size, EXPR_LESS, 1 << FRACTION),
                                               expr_select(arena, size, tiny, size), large);
    return expr_binary(arena, EXPR_OR, magnitude,
                       with(arena, with(arena, half, EXPR_AND, SIGN), EXPR_SHIFT_LEFT, 48));
}

// Both have the same sign and exponent. What is cut off the fraction leaves its lowest bit set, so
// that it is rounded to a double as the whole would be.
static void from_quad(struct arena *arena, const struct expr *words[2])
{
    enum { HIGH_FRACTION = 48, GAINED = 63 - HIGH_FRACTION, EXPONENT = 0x7fff };
    const struct expr *low = words[0], *high = words[1];
    const struct expr *top = with(arena, high, EXPR_SHIFT_RIGHT, HIGH_FRACTION);
    const struct expr *is_tiny = expr_unary(arena, EXPR_NOT, with(arena, top, EXPR_AND, EXPONENT));
    const struct expr *is_whole =
        expr_unary(arena, EXPR_NOT, with(arena, low, EXPR_SHIFT_LEFT, GAINED));
    const struct expr *parts[] = {
        with(arena, with(arena, is_tiny, EXPR_XOR, 1), EXPR_SHIFT_LEFT, 63),
        with(arena, with(arena, high, EXPR_AND, (1ULL << HIGH_FRACTION) - 1), EXPR_SHIFT_LEFT,
             GAINED),
        with(arena, low, EXPR_SHIFT_RIGHT, WORD_BITS - GAINED),
        with(arena, is_whole, EXPR_XOR, 1),
    };
    words[0] = expr_binary(arena, EXPR_OR, expr_binary(arena, EXPR_OR, parts[0], parts[1]),
                           expr_binary(arena, EXPR_OR, parts[2], parts[3]));
    words[1] = top;
}

// Changes the words into those of the type that it returns.
static const struct type *convert(struct arena *arena, const struct type *type,
                                  const struct expr *words[2])
{
    if (type->is_bit_precise) {
        unsigned last = type->size > WORD;
        words[last] = expr_extend(arena, words[last], (unsigned)type->count - last * WORD_BITS,
                                  type->is_signed);
        return plain_integer(arena, type);
    }
    if (type->size > WORD) {
        from_quad(arena, words);
        return type_builtin("long double");
    }
    bool is_half = type->format == FLOAT_BINARY;
    words[0] = is_half ? from_half(arena, words[0]) : with(arena, words[0], EXPR_SHIFT_LEFT, 16);
    return type_builtin(is_half ? "double" : "float");
}

static bool has_width(const struct type *type)
{
    return type->kind == TYPE_INTEGER && type->is_bit_precise && type->count <= 8 * type->size &&
           type->count > (type->size > WORD ? WORD_BITS : 0);
}

struct value scalar_as_plain(struct arena *arena, const struct value *value)
{
    const struct type *type = type_strip(value->type);
    bool is_rare_float =
        type->kind == TYPE_FLOAT &&
        (type->size == 2 || (type->size == 2 * (uint64_t)WORD && type->format == FLOAT_BINARY));
    if (!is_rare_float && !has_width(type))
        return *value;
    bool is_wide = type->size > WORD;
    const struct expr *words[2] = {
        value_bits(arena, value, 0, is_wide ? WORD : (uint32_t)type->size),
        is_wide ? value_bits(arena, value, WORD, WORD) : NULL};
    if (!words[0] || (is_wide && !words[1]) ||
        expr_depth(words[0]) + expr_depth(words[1]) > MAX_EXPR_DEPTH / 2)
        return *value;
    struct value plain = *value;
    plain.type = convert(arena, type, words);
    struct piece pieces[] = {{words[0], 0, (uint8_t)(is_wide ? WORD : plain.type->size)},
                             {words[1], WORD, WORD}};
    plain.place = (struct place){.kind = PLACE_PIECES,
                                 .pieces = arena_copy(arena, pieces, 2, sizeof *pieces),
                                 .piece_count = 1U + is_wide};
    return plain;
}

void scalar_member_as_plain(struct arena *arena, struct type_member *member)
{
    const struct type *type = type_strip(member->type);
    if (!has_width(type) || (type->size > WORD && !member->bit_count))
        return;
    member->type = plain_integer(arena, type);
    member->bit_count = member->bit_count ? member->bit_count : (uint8_t)type->count;
}
