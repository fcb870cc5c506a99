// As in LTTng, every integer is first made a signed 64-bit one, and `>>` shifts in zeros.
#include "expr/operand.h"

#include "base/utf8.h"
#include "expr/go_call.h"
#include "types/go.h"
#include "types/variant.h"

#include <string.h>

static const struct {
    const char *sign;
    enum expr_op op;
} arithmetic[] = {
    {"+", EXPR_ADD},         {"-", EXPR_SUBTRACT},     {"*", EXPR_MULTIPLY}, {"/", EXPR_DIVIDE},
    {"%", EXPR_REMAINDER},   {"&", EXPR_AND},          {"|", EXPR_OR},       {"^", EXPR_XOR},
    {"<<", EXPR_SHIFT_LEFT}, {">>", EXPR_SHIFT_RIGHT},
};

static const uint64_t float_sign = UINT64_C(1) << 63;

static const struct expr *negate_if(struct arena *arena, bool is_negated, const struct expr *expr)
{
    return is_negated ? expr_unary(arena, EXPR_NOT, expr) : expr;
}

const struct expr *operators_to_float(struct arena *arena, const struct expr_operand *number)
{
    if (operand_is_float(number))
        return number->number;
    bool is_signed = type_strip(number->value.type)->is_signed;
    return expr_unary(arena, is_signed ? EXPR_FLOAT_FROM_SIGNED : EXPR_FLOAT_FROM_UNSIGNED,
                      number->number);
}

// Go's interfaces, slices, maps and functions are numbers only in being nil or not.
static void to_nil_word(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind == OPERAND_OBJECT)
        go_nil_word(compilation->arena, &operand->value, &operand->value);
}

static bool is_nil(const struct expr_operand *operand)
{
    return operand->node->kind == NODE_NAME && strcmp(operand->node->text, "nil") == 0;
}

static bool is_zero(const struct expr_operand *operand)
{
    return operand->kind == OPERAND_NUMBER && operand->number->op == EXPR_CONSTANT &&
           !operand->number->value;
}

// 0 is nil too, except beside an interface that may well hold a 0.
static void to_zero_word(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind != OPERAND_OBJECT)
        return;
    go_call_pick_result(compilation->arena, &operand->value, 0);
    if (operand->value.type->go_kind != GO_INTERFACE || go_is_error(operand->value.type))
        to_nil_word(compilation, operand);
}

struct error *operators_condition(struct compilation *compilation, const struct node *node,
                                  const struct expr **condition)
{
    struct arena *arena = compilation->arena;
    struct expr_operand operand;
    TRY(operand_compile(compilation, node, NULL, &operand));
    to_nil_word(compilation, &operand);
    TRY(operand_to_number(compilation, &operand));
    *condition = operand.number;
    if (operand_is_float(&operand))
        *condition = expr_binary(arena, EXPR_AND, *condition, expr_constant(arena, ~float_sign));
    return NULL;
}

static struct error *compile_chain(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *result)
{
    scoped_vec struct conditions conditions = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
        const struct expr *condition;
        TRY(operators_condition(compilation, node->operands[i], &condition));
        vec_push(&conditions, condition);
    }
    enum expr_op op = node->kind == NODE_ALL ? EXPR_BOTH : EXPR_EITHER;
    operand_set_number(result, "bool",
                       conditions_join(compilation->arena, op, conditions.items, conditions.count));
    return NULL;
}

static struct error *compile_unary(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *result)
{
    struct arena *arena = compilation->arena;
    char sign = *node->text;
    const struct expr *number;
    if (sign == '!') {
        TRY(operators_condition(compilation, node->operands[0], &number));
        operand_set_number(result, "bool", expr_unary(arena, EXPR_NOT, number));
        return NULL;
    }
    struct expr_operand operand;
    TRY(operand_compile(compilation, node->operands[0], NULL, &operand));
    TRY((sign == '~' ? operand_to_integer : operand_to_number)(compilation, &operand));
    bool is_float = operand_is_float(&operand);
    number = operand.number;
    uint64_t flipped = is_float ? float_sign : UINT64_MAX;
    if (sign != '+' && number->op == EXPR_CONSTANT)
        number = expr_constant(arena, (number->value ^ flipped) + (sign == '-' && !is_float));
    else if (sign == '-' && !is_float)
        number = expr_binary(arena, EXPR_SUBTRACT, expr_constant(arena, 0), number);
    else if (sign != '+')
        number = expr_binary(arena, EXPR_XOR, number, expr_constant(arena, flipped));
    operand_set_number(result, is_float ? "double" : "long", number);
    return NULL;
}

size_t operators_unquote(const char *pattern, struct strbuf *plain, const char **rest)
{
    for (; *pattern && *pattern != '*'; pattern++)
        strbuf_add_char(plain, *(pattern += *pattern == '\\'));
    *rest = pattern;
    return plain->length;
}

// An array that was passed in registers has no address, so its bytes are compared one by one.
static struct error *match_bytes(struct compilation *compilation, const struct expr_operand *array,
                                 const char *pattern, const struct expr **match)
{
    struct arena *arena = compilation->arena;
    scoped_strbuf plain = {0};
    const char *rest;
    size_t length = operators_unquote(pattern, &plain, &rest), size = type_size(array->value.type);
    if (rest[strspn(rest, "*")])
        return operand_error(compilation, array, "and in registers, so a star may only come last");
    scoped_vec struct conditions equal = {0};
    for (size_t i = 0; i < length + !*rest && i < size; i++) {
        const struct expr *byte = value_bits(arena, &array->value, i, 1);
        if (!byte)
            return operand_error(compilation, array, "and is unavailable");
        vec_push(&equal, expr_binary(arena, EXPR_EQUAL, byte,
                                     expr_constant(arena, (uint8_t)strbuf_text(&plain)[i])));
    }
    *match = length > size || !equal.count
                 ? expr_constant(arena, length <= size)
                 : conditions_join(arena, EXPR_BOTH, equal.items, equal.count);
    return NULL;
}

// The pattern for UTF-16, in which each half of a surrogate pair is written as a character.
static const char *split_surrogates(struct arena *arena, const char *pattern)
{
    scoped_strbuf split = {0};
    for (size_t size; *pattern; pattern += size ? size : 1) {
        uint32_t code;
        size = utf8_decode(pattern, strnlen(pattern, 4), &code);
        if (size < 4) {
            strbuf_add_bytes(&split, pattern, size ? size : 1);
            continue;
        }
        uint32_t halves[] = {0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff)};
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            strbuf_format(&split, "%c%c%c", 0xe0 | halves[i] >> 12, 0x80 | (halves[i] >> 6 & 0x3f),
                          0x80 | (halves[i] & 0x3f));
    }
    return arena_strdup(arena, strbuf_text(&split));
}

struct error *operators_match(struct compilation *compilation, struct expr_operand *text,
                              const char *pattern, const struct expr **match)
{
    struct arena *arena = compilation->arena;
    if (text->kind == OPERAND_PROCNAME) {
        *match = expr_new(arena, (struct expr){.op = EXPR_MATCH_PROCNAME, .pattern = pattern});
        return NULL;
    }
    struct elements elements = text->slice;
    bool is_array = false;
    if (text->kind == OPERAND_OBJECT || text->kind == OPERAND_NUMBER) {
        struct value value = operand_to_value(compilation, text);
        is_array = type_strip(value.type)->kind == TYPE_ARRAY;
        if (!value_elements(arena, &value, &elements))
            elements.type = NULL;
    }
    if (!elements.type ||
        !(elements.is_text || elements.is_wide_text || type_size(elements.type) == 1))
        return error_hint(
            operand_error(compilation, text, "which cannot be compared with a string"),
            "if it is the address of one, cast it: (string)$arg0");
    if (!elements.address && is_array)
        return match_bytes(compilation, text, pattern, match);
    if (!elements.address)
        return operand_error(compilation, text, "and is unavailable");

    // Text that fills its array has no NUL.
    scoped_strbuf plain = {0};
    const char *rest;
    if (is_array &&
        (operators_unquote(pattern, &plain, &rest) != type_size(text->value.type) || *rest))
        elements.count = NULL;
    uint32_t width = elements.is_wide_text ? (uint32_t)type_size(elements.type) : 0;
    if (width == sizeof(uint16_t))
        pattern = split_surrogates(arena, pattern);
    *match = expr_new(arena, (struct expr){.op = EXPR_MATCH,
                                           .size = width,
                                           .a = elements.address,
                                           .b = elements.count,
                                           .pattern = pattern});
    return NULL;
}

// A variant equals the name of the alternative that it holds, and any text that it holds. `*match`
// is left alone if it can equal neither.
static struct error *match_variant(struct compilation *compilation,
                                   const struct expr_operand *whole, const struct variant *variant,
                                   const char *pattern, const struct expr **match)
{
    struct arena *arena = compilation->arena;
    scoped_vec struct conditions conditions = {0};
    for (size_t i = 0; variant && i < variant->count; i++) {
        const struct variant_alternative *alternative = &variant->alternatives[i];
        const struct expr *is_held = variant_is_held(arena, &whole->value, variant, i),
                          *is_equal = NULL;
        if (!is_held)
            return operand_error(compilation, whole, "and is unavailable");
        struct expr_operand held = *whole;
        held.value = variant_value(arena, &whole->value, variant, i);
        struct elements elements;
        if (variant_is_named(arena, alternative, pattern)) {
            vec_push(&conditions, is_held);
        } else if (variant_stands_for(alternative) &&
                   value_elements(arena, &held.value, &elements) && elements.is_text &&
                   elements.address) {
            TRY(operators_match(compilation, &held, pattern, &is_equal));
            vec_push(&conditions, expr_binary(arena, EXPR_BOTH, is_held, is_equal));
        }
    }
    if (conditions.count)
        *match = conditions_join(arena, EXPR_EITHER, conditions.items, conditions.count);
    return NULL;
}

static struct error *compare_text(struct compilation *compilation, const struct node *node,
                                  struct expr_operand *text, const struct expr_operand *literal,
                                  const struct expr **match)
{
    struct arena *arena = compilation->arena;
    if (node->text[1] != '=' || !strchr("=!", node->text[0]))
        return lexer_error(compilation->source, node->at, "strings compare only with == and !=");
    uint64_t number;
    if (text->kind == OPERAND_OBJECT &&
        scope_find_enumerator(text->value.type, literal->node->text, &number)) {
        TRY(operand_to_number(compilation, text));
        *match = expr_binary(arena, EXPR_EQUAL, text->number, expr_constant(arena, number));
    } else {
        if (text->kind == OPERAND_OBJECT)
            TRY(match_variant(compilation, text, variant_of(arena, text->value.type),
                              literal->node->text, match));
        if (!*match)
            TRY(operators_match(compilation, text, literal->node->text, match));
    }
    *match = negate_if(arena, *node->text == '!', *match);
    return NULL;
}

static const struct expr *compare_numbers(struct arena *arena, const char *sign,
                                          const struct expr_operand *left,
                                          const struct expr_operand *right)
{
    bool is_float = operand_is_float(left) || operand_is_float(right);
    const struct expr *a = is_float ? operators_to_float(arena, left) : left->number;
    const struct expr *b = is_float ? operators_to_float(arena, right) : right->number;
    const struct expr *equal = expr_binary(arena, is_float ? EXPR_FLOAT_EQUAL : EXPR_EQUAL, a, b);
    if (sign[0] == '=' || sign[0] == '!')
        return negate_if(arena, sign[0] == '!', equal);
    const struct expr *low = sign[0] == '<' ? a : b, *high = sign[0] == '<' ? b : a;
    if (!is_float)
        return sign[1]
                   ? expr_unary(arena, EXPR_NOT, expr_binary(arena, EXPR_LESS_SIGNED, high, low))
                   : expr_binary(arena, EXPR_LESS_SIGNED, low, high);
    const struct expr *less = expr_binary(arena, EXPR_FLOAT_LESS, low, high);
    return sign[1] ? expr_binary(arena, EXPR_EITHER, less, equal) : less; // a NaN is neither
}

static bool is_text(struct compilation *compilation, const struct expr_operand *operand)
{
    if (operand->kind != OPERAND_OBJECT && operand->kind != OPERAND_NUMBER)
        return true;
    struct value value = operand_to_value(compilation, operand);
    struct elements elements;
    return value_elements(compilation->arena, &value, &elements) && elements.is_text;
}

static struct error *compare(struct compilation *compilation, const struct node *node,
                             struct expr_operand *left, struct expr_operand *right,
                             struct expr_operand *result)
{
    const struct expr *truth = NULL;
    if (is_nil(left) || is_nil(right))
        to_nil_word(compilation, is_nil(left) ? right : left);
    else if (is_zero(left) || is_zero(right))
        to_zero_word(compilation, is_zero(left) ? right : left);
    if (right->kind == OPERAND_LITERAL) {
        TRY(compare_text(compilation, node, left, right, &truth));
    } else if (left->kind == OPERAND_LITERAL) {
        TRY(compare_text(compilation, node, right, left, &truth));
    } else if (is_text(compilation, left) && is_text(compilation, right)) {
        return error_hint(lexer_error(compilation->source, node->at,
                                      "a string can be compared only with a literal"),
                          "to compare the addresses, cast both to long");
    } else {
        TRY(operand_to_number(compilation, left));
        TRY(operand_to_number(compilation, right));
        truth = compare_numbers(compilation->arena, node->text, left, right);
    }
    operand_set_number(result, "bool", truth);
    return NULL;
}

static uint64_t pointee_size(const struct expr_operand *operand)
{
    const struct type *type = type_strip(operand->value.type);
    if (type->kind != TYPE_POINTER)
        return 0;
    return type_size(type->target) ? type_size(type->target) : 1;
}

static struct error *calculate(struct compilation *compilation, enum expr_op op,
                               struct expr_operand *left, struct expr_operand *right,
                               struct expr_operand *result)
{
    struct arena *arena = compilation->arena;
    TRY(operand_to_integer(compilation, left));
    TRY(operand_to_integer(compilation, right));
    if (op == EXPR_ADD && pointee_size(right))
        return pointee_size(left) ? operand_error(compilation, right, "and so has the left side")
                                  : calculate(compilation, op, right, left, result);
    const struct expr *a = left->number, *b = right->number;
    bool is_shift = op == EXPR_SHIFT_LEFT || op == EXPR_SHIFT_RIGHT;
    if (b->op == EXPR_CONSTANT && is_shift && b->value > 63)
        return lexer_error(compilation->source, right->node->at, "a shift is by 0 to 63 bits");
    if (b->op == EXPR_CONSTANT && (op == EXPR_DIVIDE || op == EXPR_REMAINDER) && !b->value)
        return lexer_error(compilation->source, right->node->at, "this divides by zero");
    if (b->op != EXPR_CONSTANT && is_shift) // out of range, it divides by 0 and so fails
        b = expr_binary(arena, EXPR_DIVIDE, b,
                        expr_binary(arena, EXPR_LESS, b, expr_constant(arena, 64)));

    uint64_t stride = op == EXPR_ADD || op == EXPR_SUBTRACT ? pointee_size(left) : 0;
    bool is_step = stride && !pointee_size(right);
    if (is_step && stride > 1)
        b = expr_binary(arena, EXPR_MULTIPLY, b, expr_constant(arena, stride));
    const struct expr *number = expr_binary(arena, op, a, b);
    if (!is_step && stride > 1)
        number = expr_binary(arena, EXPR_DIVIDE, number, expr_constant(arena, stride));
    operand_set_number(result, "long", number);
    if (is_step)
        result->value.type = left->value.type;
    return NULL;
}

static struct error *compile_binary(struct compilation *compilation, const struct node *node,
                                    struct expr_operand *result)
{
    // Either side may be an enumerator of the other's type.
    struct expr_operand left, right;
    compilation->parent = node;
    scoped(error) error = operand_compile(compilation, node->operands[0], NULL, &left);
    if (error && node->operands[0]->kind != NODE_NAME)
        return take(error);
    compilation->parent = node;
    scoped(error) other =
        operand_compile(compilation, node->operands[1], error ? NULL : left.value.type, &right);
    if (other)
        return error ? take(error) : take(other);
    if (error)
        TRY(operand_compile(compilation, node->operands[0], right.value.type, &left));

    for (size_t i = 0; i < COUNT_OF(arithmetic); i++)
        if (strcmp(node->text, arithmetic[i].sign) == 0)
            return calculate(compilation, arithmetic[i].op, &left, &right, result);
    return compare(compilation, node, &left, &right, result);
}

struct error *operators_compile(struct compilation *compilation, const struct node *node,
                                struct expr_operand *operand)
{
    if (node->kind == NODE_UNARY)
        return compile_unary(compilation, node, operand);
    if (node->kind == NODE_BINARY)
        return compile_binary(compilation, node, operand);
    return compile_chain(compilation, node, operand);
}
