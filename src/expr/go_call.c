#include "expr/go_call.h"

#include "types/go.h"

#include <string.h>

static const struct value *find_results(const struct scope *scope)
{
    return scope->call && scope->call->signature->is_go ? scope->call->result : NULL;
}

bool go_call_find_result(const struct scope *scope, const char *name, struct value *value)
{
    const struct value *results = find_results(scope);
    struct type_member member;
    if (!results)
        return false;
    if (results->type->go_kind == GO_TUPLE && type_find_member(results->type, name, &member)) {
        *value = value_member(scope->arena, results, &member);
        return true;
    }
    *value = *results;
    const char *own = scope->call->signature->result_name;
    return own && strcmp(own, name) == 0;
}

const struct expr *go_call_failed(const struct scope *scope)
{
    const struct value *results = find_results(scope);
    if (!results)
        return NULL;
    struct value last = *results, word;
    if (results->type->go_kind == GO_TUPLE) {
        const struct type_body *body = type_body(results->type);
        last = value_member(scope->arena, results, &body->members[body->member_count - 1]);
    }
    const struct expr *bits = go_is_error(last.type) && go_nil_word(scope->arena, &last, &word)
                                  ? value_number(scope->arena, &word)
                                  : NULL;
    return bits ? expr_unary(scope->arena, EXPR_NOT, expr_unary(scope->arena, EXPR_NOT, bits))
                : NULL;
}
