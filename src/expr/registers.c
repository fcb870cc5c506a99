#include "expr/registers.h"

static bool is_floating(const struct type *type)
{
    return type_strip(type)->kind == TYPE_FLOAT || type_strip(type)->kind == TYPE_COMPLEX;
}

// The parameter in that integer register, or else in that position; NULL if there is none.
static const struct value *find_parameter(const struct scope *scope, uint64_t number)
{
    uint64_t left = number;
    for (size_t i = 0; i < scope->argument_count; i++)
        if (!is_floating(scope->arguments[i].type) && !left--)
            return &scope->arguments[i];
    return number < scope->argument_count ? &scope->arguments[number] : NULL;
}

// The operand on the other side of a binary operator, or NULL.
static const struct node *other_side(const struct node *node, const struct node *parent)
{
    return parent && parent->kind == NODE_BINARY ? parent->operands[parent->operands[0] == node]
                                                 : NULL;
}

static bool keeps_type(const struct type *type, const struct node *node, const struct node *parent)
{
    const struct node *other = other_side(node, parent);
    enum type_kind kind = type_strip(type)->kind;
    // In a register, an int of -1 is 0xffffffff.
    if (kind == TYPE_INTEGER || kind == TYPE_ENUM)
        return !other || other->kind != NODE_INTEGER || other->number <= INT32_MAX;
    if (is_floating(type) || other)
        return is_floating(type) || other->kind == NODE_STRING;
    return parent && parent->kind != NODE_CAST;
}

static bool has_operand(const struct node *parent, const struct node *node)
{
    for (size_t i = 0; parent && i < parent->operand_count; i++)
        if (parent->operands[i] == node)
            return i == 0 || parent->kind == NODE_BINARY;
    return false;
}

bool registers_find(const struct scope *scope, const struct node *node, const struct node *parent,
                    struct value *value)
{
    if (scope->kind == SCOPE_INSTRUCTION || !scope->call ||
        scope->call->signature->source != SOURCE_BUILT_IN)
        return false;
    bool is_argument = node->kind == NODE_ARGUMENT;
    const struct value *typed =
        is_argument ? find_parameter(scope, node->number) : scope->call->result;
    if (typed && keeps_type(typed->type, node, has_operand(parent, node) ? parent : NULL))
        *value = *typed;
    else
        *value = is_argument
                     ? values_raw_argument(scope->values, scope->address, (unsigned)node->number)
                     : values_raw_result(scope->values, scope->address);
    return true;
}
