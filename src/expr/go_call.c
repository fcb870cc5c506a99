#include "expr/go_call.h"

#include "types/go.h"
#include "types/variant.h"

#include <string.h>

static const struct value *find_results(const struct call_values *call)
{
    return call && call->signature->is_go ? call->result : NULL;
}

bool go_call_find_result(struct arena *arena, const struct call_values *call, const char *name,
                         struct value *value)
{
    const struct value *results = find_results(call);
    struct type_member member;
    if (!results)
        return false;
    if (results->type->go_kind == GO_TUPLE && type_find_member(results->type, name, &member)) {
        *value = value_member(arena, results, &member);
        return true;
    }
    *value = *results;
    const char *own = call->signature->result_name;
    return own && strcmp(own, name) == 0;
}

const struct expr *go_call_failed(struct arena *arena, const struct call_values *call)
{
    const struct value *results = find_results(call);
    if (!results)
        return NULL;
    struct value last = *results, word;
    go_call_pick_result(arena, &last, type_body(last.type)->member_count - 1);
    const struct expr *bits = go_is_error(last.type) && go_nil_word(arena, &last, &word)
                                  ? value_number(arena, &word)
                                  : NULL;
    return bits ? expr_unary(arena, EXPR_NOT, expr_unary(arena, EXPR_NOT, bits)) : NULL;
}

bool go_call_pick_result(struct arena *arena, struct value *value, uint64_t index)
{
    const struct type_body *body = type_body(value->type);
    if (value->type->go_kind != GO_TUPLE || index >= body->member_count)
        return false;
    *value = value_member(arena, value, &body->members[index]);
    return true;
}

struct value go_call_unbox(struct arena *arena, struct value value)
{
    return value.type->go_kind == GO_BOX
               ? variant_value(arena, &value, variant_of(arena, value.type), 0)
               : value;
}
