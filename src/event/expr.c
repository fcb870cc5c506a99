#include "event/expr.h"

const struct expr *expr_new(struct arena *arena, struct expr node)
{
    return arena_copy(arena, &node, 1, sizeof node);
}

const struct expr *expr_constant(struct arena *arena, uint64_t value)
{
    return expr_new(arena, (struct expr){.op = EXPR_CONSTANT, .value = value});
}

const struct expr *expr_register(struct arena *arena, unsigned dwarf_register)
{
    return expr_new(arena, (struct expr){.op = EXPR_REGISTER, .value = dwarf_register});
}

const struct expr *expr_self(struct arena *arena, uint64_t offset, uint32_t size)
{
    return expr_new(arena, (struct expr){.op = EXPR_SELF, .value = offset, .size = size});
}

const struct expr *expr_load(struct arena *arena, const struct expr *address, uint32_t size)
{
    return expr_new(arena, (struct expr){.op = EXPR_LOAD, .size = size, .a = address});
}

const struct expr *expr_unary(struct arena *arena, enum expr_op op, const struct expr *a)
{
    return expr_new(arena, (struct expr){.op = op, .a = a});
}

const struct expr *expr_binary(struct arena *arena, enum expr_op op, const struct expr *a,
                               const struct expr *b)
{
    return expr_new(arena, (struct expr){.op = op, .a = a, .b = b});
}

const struct expr *expr_select(struct arena *arena, const struct expr *condition,
                               const struct expr *if_true, const struct expr *if_false)
{
    return expr_new(arena,
                    (struct expr){.op = EXPR_SELECT, .a = condition, .b = if_true, .c = if_false});
}

const struct expr *expr_only_if(struct arena *arena, const struct expr *condition,
                                const struct expr *a)
{
    const struct expr *zero = expr_constant(arena, 0);
    return expr_select(arena, condition, a, expr_binary(arena, EXPR_DIVIDE, zero, zero));
}

const struct expr *expr_offset(struct arena *arena, const struct expr *a, int64_t offset)
{
    return offset ? expr_binary(arena, EXPR_ADD, a, expr_constant(arena, (uint64_t)offset)) : a;
}

const struct expr *expr_extend(struct arena *arena, const struct expr *a, unsigned bits,
                               bool is_signed)
{
    enum expr_op op = is_signed ? EXPR_SIGN_EXTEND : EXPR_ZERO_EXTEND;
    return bits >= 64 ? a : expr_new(arena, (struct expr){.op = op, .value = bits, .a = a});
}

bool expr_contains(const struct expr *expr, enum expr_op op)
{
    return expr && (expr->op == op || expr_contains(expr->a, op) || expr_contains(expr->b, op) ||
                    expr_contains(expr->c, op));
}

bool expr_can_fail(const struct expr *expr)
{
    static const enum expr_op fallible[] = {EXPR_SELF_ADDRESS, EXPR_SAVED,          EXPR_CONTEXT,
                                            EXPR_LOAD,         EXPR_DIVIDE,         EXPR_REMAINDER,
                                            EXPR_MATCH,        EXPR_MATCH_PROCNAME, EXPR_HASH_TEXT,
                                            EXPR_SEARCH,       EXPR_COMPARE};
    for (size_t i = 0; i < COUNT_OF(fallible); i++)
        if (expr_contains(expr, fallible[i]))
            return true;
    return false;
}

unsigned expr_depth(const struct expr *expr)
{
    if (!expr)
        return 0;
    const struct expr *operands[] = {expr->a, expr->b, expr->c};
    unsigned deepest = 0;
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        unsigned depth = expr_depth(operands[i]);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}
