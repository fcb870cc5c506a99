#include "expr/signs.h"

#include <string.h>

static bool is_untyped(const struct scope *scope, const struct node *node)
{
    if (node->kind == NODE_RESULT ||
        (node->kind == NODE_NAME && scope_names_result(scope, node->text)))
        return !scope->call || !scope->call->result;
    return node->kind == NODE_ARGUMENT && scope->kind != SCOPE_SDT && !scope->call;
}

static bool tests_sign(const char *comparison, const struct node *other)
{
    bool is_order = strspn(comparison, "<>") == 1;
    if (other->kind == NODE_UNARY && *other->text == '-')
        return is_order || strcmp(comparison, "==") == 0 || strcmp(comparison, "!=") == 0;
    return is_order && other->kind == NODE_INTEGER && !other->number;
}

const struct node *signs_find_untyped_test(const struct scope *scope, const struct node *node)
{
    for (size_t i = 0; i < node->operand_count; i++) {
        const struct node *operand = node->operands[i];
        if (node->kind == NODE_BINARY && is_untyped(scope, operand) &&
            tests_sign(node->text, node->operands[!i]))
            return operand;
        const struct node *found = signs_find_untyped_test(scope, operand);
        if (found)
            return found;
    }
    return NULL;
}
