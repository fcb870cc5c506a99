#include "types/dwarf_stack.h"

#include <string.h>

enum { WORD = 8, HALF_BITS = 32, MAX_DEPTH = MAX_EXPR_DEPTH / 2, MAX_NODES = 256 };

// Operations such as DW_OP_dup share nodes, which a probe evaluates once for each use.
static size_t count_nodes(const struct expr *expr)
{
    return expr ? 1 + count_nodes(expr->a) + count_nodes(expr->b) + count_nodes(expr->c) : 0;
}

void dwarf_stack_push(struct dwarf_stack *stack, const struct expr *item)
{
    if (!item || stack->depth == DWARF_STACK_ITEMS || count_nodes(item) > MAX_NODES ||
        expr_depth(item) > MAX_DEPTH)
        stack->has_failed = true;
    else
        stack->items[stack->depth++] = item;
}

static const struct expr *peek(struct dwarf_stack *stack, uint64_t index)
{
    stack->has_failed |= index >= stack->depth;
    return index < stack->depth ? stack->items[stack->depth - 1 - index]
                                : expr_constant(stack->arena, 0);
}

const struct expr *dwarf_stack_pop(struct dwarf_stack *stack)
{
    const struct expr *top = peek(stack, 0);
    stack->depth -= stack->depth > 0;
    return top;
}

const struct expr *dwarf_stack_plus(struct arena *arena, const struct expr *a, uint64_t offset)
{
    if (a && a->op == EXPR_ADD && a->b->op == EXPR_CONSTANT)
        return expr_offset(arena, a->a, (int64_t)(a->b->value + offset));
    return a ? expr_offset(arena, a, (int64_t)offset) : NULL;
}

const struct expr *dwarf_stack_typed(struct dwarf_stack *stack, const struct expr *bits,
                                     const struct type *type)
{
    if (!bits || stack->type == STACK_FLOAT || (type && type->size > WORD))
        return NULL;
    if (!type || type->kind == TYPE_FLOAT) {
        stack->type = type ? STACK_FLOAT : STACK_GENERIC;
        return bits;
    }
    stack->type = type->is_signed ? STACK_SIGNED : STACK_UNSIGNED;
    // LLVM names its types by their bits, of which a byte may have fewer than 8.
    const char *digits = strncmp(type->name ? type->name : "", "DW_ATE_", strlen("DW_ATE_")) == 0
                             ? strrchr(type->name, '_') + 1
                             : NULL;
    uint64_t width = digits ? strtoull(digits, NULL, 10) : 8 * type->size;
    return type->kind == TYPE_INTEGER && width && width <= 8 * type->size
               ? expr_extend(stack->arena, bits, (unsigned)width, type->is_signed)
               : NULL;
}

// gcc divides and shifts a 32-bit integer without extending it first, and nothing says that it is
// one. So the operand counts only where its width makes no difference.
static const struct expr *unambiguous(struct dwarf_stack *stack, const struct expr *a,
                                      bool is_signed)
{
    struct arena *arena = stack->arena;
    if (stack->type != STACK_GENERIC || a->op == EXPR_CONSTANT || a->op == EXPR_SHIFT_LEFT ||
        a->op == EXPR_SIGN_EXTEND || a->op == EXPR_ZERO_EXTEND)
        return a;
    if (stack->is_narrow)
        return expr_only_if(
            arena, expr_binary(arena, EXPR_EQUAL, a, expr_extend(arena, a, HALF_BITS, is_signed)),
            a);
    if (!is_signed)
        return a;
    const struct expr *sign =
        expr_binary(arena, EXPR_SHIFT_RIGHT, a, expr_constant(arena, HALF_BITS - 1));
    return expr_only_if(arena, expr_offset(arena, sign, -1), a);
}

// Probes divide only with a sign.
static const struct expr *not_negative(struct arena *arena, const struct expr *a)
{
    if (a->op == EXPR_ZERO_EXTEND || (a->op == EXPR_CONSTANT && (int64_t)a->value >= 0))
        return a;
    return expr_only_if(
        arena, expr_binary(arena, EXPR_LESS_SIGNED, expr_constant(arena, UINT64_MAX), a), a);
}

static const struct {
    unsigned atom;
    enum expr_op op;
    bool is_swapped, is_negated;
} binary_operations[] = {
    {DW_OP_plus, .op = EXPR_ADD},
    {DW_OP_minus, .op = EXPR_SUBTRACT},
    {DW_OP_mul, .op = EXPR_MULTIPLY},
    {DW_OP_div, .op = EXPR_DIVIDE},
    {DW_OP_mod, .op = EXPR_REMAINDER},
    {DW_OP_and, .op = EXPR_AND},
    {DW_OP_or, .op = EXPR_OR},
    {DW_OP_xor, .op = EXPR_XOR},
    {DW_OP_shl, .op = EXPR_SHIFT_LEFT},
    {DW_OP_shr, .op = EXPR_SHIFT_RIGHT},
    {DW_OP_shra, .op = EXPR_SHIFT_RIGHT_SIGNED},
    {DW_OP_eq, .op = EXPR_EQUAL},
    {DW_OP_ne, EXPR_EQUAL, .is_negated = true},
    {DW_OP_lt, .op = EXPR_LESS_SIGNED},
    {DW_OP_ge, EXPR_LESS_SIGNED, .is_negated = true},
    {DW_OP_gt, EXPR_LESS_SIGNED, .is_swapped = true},
    {DW_OP_le, EXPR_LESS_SIGNED, true, true},
};

static const struct expr *combine(struct dwarf_stack *stack, enum expr_op op, const struct expr *a,
                                  const struct expr *b)
{
    struct arena *arena = stack->arena;
    bool is_unsigned =
        stack->type == STACK_UNSIGNED || (op == EXPR_REMAINDER && stack->type == STACK_GENERIC);
    if (op == EXPR_DIVIDE || op == EXPR_REMAINDER) {
        a = unambiguous(stack, is_unsigned ? not_negative(arena, a) : a, true);
        b = unambiguous(stack, is_unsigned ? not_negative(arena, b) : b, true);
    } else if (op == EXPR_SHIFT_RIGHT || op == EXPR_SHIFT_RIGHT_SIGNED) {
        a = unambiguous(stack, a, op == EXPR_SHIFT_RIGHT_SIGNED);
    } else if (op == EXPR_LESS_SIGNED && is_unsigned) {
        op = EXPR_LESS;
    }
    return expr_binary(arena, op, a, b);
}

static const struct expr *binary(struct dwarf_stack *stack, uint8_t atom)
{
    for (size_t i = 0; i < COUNT_OF(binary_operations); i++) {
        if (binary_operations[i].atom != atom)
            continue;
        const struct expr *b = dwarf_stack_pop(stack), *a = dwarf_stack_pop(stack);
        bool is_swapped = binary_operations[i].is_swapped;
        const struct expr *result =
            combine(stack, binary_operations[i].op, is_swapped ? b : a, is_swapped ? a : b);
        return binary_operations[i].is_negated ? expr_unary(stack->arena, EXPR_NOT, result)
                                               : result;
    }
    return NULL;
}

const struct expr *dwarf_stack_step(struct dwarf_stack *stack, const Dwarf_Op *operation)
{
    struct arena *arena = stack->arena;
    uint64_t number = operation->number;
    if (stack->type == STACK_FLOAT)
        return NULL;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return expr_constant(arena, operation->atom - (uint64_t)DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return expr_constant(arena, number);
    case DW_OP_deref:
        return expr_load(arena, dwarf_stack_pop(stack), WORD);
    case DW_OP_deref_size:
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        return number == 1 || number == 2 || number == 4 || number == WORD
                   ? expr_load(arena, dwarf_stack_pop(stack), (uint32_t)number)
                   : NULL;
    case DW_OP_plus_uconst:
        return dwarf_stack_plus(arena, dwarf_stack_pop(stack), number);
    case DW_OP_neg:
        return expr_binary(arena, EXPR_SUBTRACT, expr_constant(arena, 0), dwarf_stack_pop(stack));
    case DW_OP_not:
        return expr_binary(arena, EXPR_XOR, dwarf_stack_pop(stack),
                           expr_constant(arena, UINT64_MAX));
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return peek(stack, operation->atom == DW_OP_pick ? number : operation->atom == DW_OP_over);
    case DW_OP_drop:
        dwarf_stack_pop(stack);
        return dwarf_stack_pop(stack);
    case DW_OP_swap: {
        const struct expr *top = dwarf_stack_pop(stack), *below = dwarf_stack_pop(stack);
        dwarf_stack_push(stack, top);
        return below;
    }
    default:
        return binary(stack, operation->atom);
    }
}
