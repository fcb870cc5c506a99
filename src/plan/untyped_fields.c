#include "plan/untyped_fields.h"

#include "args/libc_layouts.h"

static struct field guess(const struct call_fields *call, struct value value, enum field_role role)
{
    const struct scope *scope = call->scope;
    value.is_guessed = true;
    struct field field = layout_field(
        scope->values, arena_copy(scope->arena, &value, 1, sizeof value), role, call->options);
    field.layout = libc_layout_with_style(scope->arena, field.layout, "hex");
    return field;
}

bool untyped_fields_add(const struct call_fields *call, const struct rule_list *rules)
{
    static const char *const names[] = {"arg0", "arg1", "arg2", "arg3"};
    const struct scope *scope = call->scope;
    if (scope->call || !scope->has_return)
        return false;
    vec_each (rule, rules)
        if (!(*rule)->is_libcalls)
            return false;
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        struct value argument = values_raw_argument(scope->values, scope->address, i);
        argument.name = names[i];
        vec_push(call->at_entry, guess(call, argument, FIELD_ARGUMENT));
        vec_last(call->at_entry)->shown = SHOWN_UNNAMED;
    }
    vec_push(call->at_return,
             guess(call, values_raw_result(scope->values, scope->address), FIELD_RESULT));
    return true;
}
