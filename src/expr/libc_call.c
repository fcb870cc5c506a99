#include "expr/libc_call.h"

#include "expr/conditions.h"
#include "expr/saved.h"

const struct libc_function *libc_call_function(const struct scope *scope)
{
    return scope->call ? scope->call->libc : NULL;
}

const struct expr *libc_call_term(const struct scope *scope, struct libc_term term,
                                  bool is_at_return)
{
    struct arena *arena = scope->arena;
    if (term.kind == LIBC_NUMBER)
        return expr_constant(arena, term.number);
    if (term.kind == LIBC_RESULT)
        return scope->call->result ? value_number(arena, scope->call->result) : NULL;
    struct value value = scope_libc_parameter(scope, term.number);
    if (is_at_return)
        value = saved_mark(arena, &value);
    if (term.kind == LIBC_POINTED_TO && !value_dereference(arena, &value, &value))
        return NULL;
    return value_number(arena, &value);
}

static const struct expr *equals(struct arena *arena, const struct expr *a, int64_t b)
{
    return expr_binary(arena, EXPR_EQUAL, a, expr_constant(arena, (uint64_t)b));
}

static const struct expr *differs(struct arena *arena, const struct expr *a, int64_t b)
{
    return expr_unary(arena, EXPR_NOT, equals(arena, a, b));
}

const struct expr *libc_call_condition(const struct scope *scope, const struct libc_note *note,
                                       bool is_at_return)
{
    struct arena *arena = scope->arena;
    if (!note->condition.kind)
        return expr_constant(arena, 1);
    const struct expr *term = libc_call_term(scope, note->condition, is_at_return);
    if (!term)
        return NULL;
    term = expr_binary(arena, EXPR_AND, term, expr_constant(arena, (uint64_t)note->mask));
    const struct expr *all[LIBC_MOST_EXCEPTED];
    for (uint32_t i = 0; i < note->excepted_count; i++)
        all[i] = differs(arena, term, note->excepted[i]);
    return conditions_join(arena, EXPR_BOTH, all, note->excepted_count);
}

static const struct expr *sets_errno(struct arena *arena)
{
    const struct expr *now =
        expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = CONTEXT_ERRNO});
    const struct expr *is_same = expr_binary(arena, EXPR_EQUAL, now, saved_mark_number(arena, now));
    return expr_binary(arena, EXPR_BOTH, now, expr_unary(arena, EXPR_NOT, is_same));
}

static const struct expr *looks_failed(const struct scope *scope)
{
    const struct libc_function *function = libc_call_function(scope);
    const struct value *value = function ? scope->call->result : NULL;
    struct arena *arena = scope->arena;
    const struct expr *result = value ? value_number(arena, value) : NULL;
    if (!result)
        return NULL;
    const struct expr *term = NULL;
    if (function->failure_term.kind &&
        !(term = libc_call_term(scope, function->failure_term, true)))
        return NULL;
    switch (function->failure) {
    case LIBC_FAILS_MINUS_ONE:
        return equals(arena, result, -1);
    case LIBC_FAILS_NULL:
    case LIBC_FAILS_ZERO:
        return equals(arena, result, 0);
    case LIBC_FAILS_NEGATIVE:
    case LIBC_FAILS_BELOW_ONE:
        return expr_binary(arena, EXPR_LESS_SIGNED, result,
                           expr_constant(arena, function->failure == LIBC_FAILS_BELOW_ONE));
    case LIBC_FAILS_SHORT:
        return expr_binary(arena, EXPR_LESS, result, term);
    case LIBC_FAILS_END:
        return expr_binary(arena, EXPR_BOTH,
                           equals(arena, result, type_strip(value->type)->is_signed ? -1 : 0),
                           sets_errno(arena));
    case LIBC_FAILS_ERRNO:
        return sets_errno(arena);
    case LIBC_FAILS_CODE:
    case LIBC_FAILS_NONZERO:
        return differs(arena, result, 0);
    default:
        return NULL;
    }
}

const struct expr *libc_call_failed(const struct scope *scope)
{
    const struct expr *failed = looks_failed(scope);
    const struct libc_function *function = libc_call_function(scope);
    if (!failed || !function->needed_size.kind)
        return failed;
    const struct expr *size = libc_call_term(scope, function->needed_size, true);
    const struct expr *count =
        function->needed_count.kind ? libc_call_term(scope, function->needed_count, true) : size;
    if (!size || !count)
        return NULL;
    return expr_binary(scope->arena, EXPR_BOTH, failed,
                       count == size ? size : expr_binary(scope->arena, EXPR_BOTH, size, count));
}
