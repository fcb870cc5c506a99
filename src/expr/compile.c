#include "expr/compile.h"

#include "expr/context.h"
#include "expr/operand.h"

#include <string.h>

void filter_parts_fini(struct filter_parts *parts)
{
    vec_fini(&parts->at_entry);
    vec_fini(&parts->at_return);
}

static bool needs_return(const struct scope *scope, const struct expressions *fields,
                         const struct node *node)
{
    if (node->kind == NODE_NAME) {
        const struct expression *field = syntax_find_field(fields, node->text);
        return field ? field->is_at_return || needs_return(scope, NULL, field->root)
                     : scope_names_result(scope, node->text);
    }
    if (!node->operand_count && syntax_reads_result(node))
        return scope->kind == SCOPE_CALL;
    for (size_t i = 0; i < node->operand_count; i++)
        if (needs_return(scope, fields, node->operands[i]))
            return true;
    return false;
}

static struct error *add_conjuncts(struct compilation *compilation, const struct node *node,
                                   struct filter_parts *parts)
{
    if (node->kind == NODE_ALL) {
        for (size_t i = 0; i < node->operand_count; i++)
            TRY(add_conjuncts(compilation, node->operands[i], parts));
        return NULL;
    }
    compilation->is_at_return = needs_return(compilation->scope, compilation->fields, node);
    const struct expr *condition;
    TRY(operators_condition(compilation, node, &condition));
    TRY(compile_check_size(compilation->source, condition));
    struct conditions *conditions =
        compilation->is_at_return ? &parts->at_return : &parts->at_entry;
    vec_push(conditions, condition);
    parts->is_guessed |= compilation->is_guessed;
    return NULL;
}

struct error *compile_filter(const struct scope *scope, const struct expression *filter,
                             const struct expressions *fields, struct filter_parts *parts)
{
    struct compilation compilation = {.scope = scope,
                                      .arena = scope->arena,
                                      .source = &filter->source,
                                      .fields = fields,
                                      .is_filter = true};
    return add_conjuncts(&compilation, filter->root, parts);
}

// Operands are shared, so a tree can be far larger than its text. Returns what is left of `budget`.
static size_t spend_on_nodes(const struct expr *expr, size_t budget)
{
    if (!expr || !budget)
        return budget;
    return spend_on_nodes(expr->c, spend_on_nodes(expr->b, spend_on_nodes(expr->a, budget - 1)));
}

struct error *compile_check_size(const struct expr_source *source, const struct expr *expr)
{
    enum { MAX_NODES = 100000 };
    if (!spend_on_nodes(expr, MAX_NODES))
        return lexer_error(source, 0, "this takes more steps than the limit of %d", MAX_NODES);
    if (expr_depth(expr) > MAX_EXPR_DEPTH)
        return error_hint(lexer_error(source, 0, "this is nested deeper than a probe's limit of %d",
                                      MAX_EXPR_DEPTH),
                          "each -> counts twice; a chain of && or || counts little");
    return NULL;
}

struct error *compile_check_saved(const struct expr_source *source, const struct saved *saved)
{
    if (!saved->is_overfull)
        return NULL;
    return error_hint(lexer_error(source, 0,
                                  "a return can use at most %d values from the call's entry",
                                  MAX_SAVED_VALUES),
                      "conditions that are joined by && and need no $retval do not count");
}

static struct error *check_place(const struct expr_source *source, const struct place *place)
{
    for (uint32_t i = 0; i < place->piece_count; i++)
        TRY(compile_check_size(source, place->pieces[i].value));
    return compile_check_size(source, place->address);
}

struct error *compile_field(const struct scope *scope, const struct expression *expression,
                            struct value_options options, struct saved *saved, struct field *field,
                            bool *is_at_return)
{
    struct arena *arena = scope->arena;
    const struct expr_source *source = &expression->source;
    if (expression->is_at_return && scope->span)
        return error_hint(
            lexer_error(source, 0, "%s is a span, whose fields are read at its start", scope->name),
            "use --field; for a value at its end, add a --probe or an --sdt there");
    if (expression->is_at_return && !scope->has_return)
        return error_hint(lexer_error(source, 0, "%s has no return that is traced", scope->name),
                          "--field reads a value where the probe is");
    *is_at_return = expression->is_at_return || needs_return(scope, NULL, expression->root);
    struct compilation compilation = {
        .scope = scope, .arena = arena, .source = source, .is_at_return = *is_at_return};
    struct expr_operand operand;
    TRY(operand_compile(&compilation, expression->root, NULL, &operand));

    struct saved slots = *saved;
    if (operand.kind == OPERAND_LITERAL)
        return operand_error(&compilation, &operand, "which no field can be");
    if (operand.kind == OPERAND_PROCNAME) {
        *field = context_procname_field(expression->name, FIELD_ARGUMENT);
    } else if (operand.kind == OPERAND_SLICE) {
        TRY(compile_check_size(source, operand.slice.address));
        TRY(compile_check_size(source, operand.slice.count));
        const struct expr *address = saved_resolve(&slots, arena, operand.slice.address);
        const struct expr *count = saved_resolve(&slots, arena, operand.slice.count);
        *field = layout_slice_field(scope->values, expression->name, operand.slice.type, address,
                                    count, options);
    } else {
        struct value value = operand_to_value(&compilation, &operand);
        TRY(check_place(source, &value.place));
        value.name = expression->name;
        value.place = saved_resolve_place(&slots, arena, value.place);
        *field = layout_field(scope->values, &value, FIELD_ARGUMENT, options);
    }
    TRY(compile_check_saved(source, &slots));
    field->is_guessed |= compilation.is_guessed && field->layout->kind != LAYOUT_UNAVAILABLE;
    *saved = slots;
    return NULL;
}

struct error *compile_key(const struct scope *scope, const struct expression *expression,
                          const struct expr **key)
{
    const struct node *root = expression->root;
    struct compilation compilation = {
        .scope = scope, .arena = scope->arena, .source = &expression->source};
    struct expr_operand operand;
    struct error *error = operand_compile(&compilation, root, NULL, &operand);
    if (error)
        return error_hint(error, "the key is read at %s; a second --key is read at the end alone",
                          scope->name);
    TRY(operand_to_integer(&compilation, &operand));
    bool is_text = root->kind == NODE_CAST && !root->number && strcmp(root->text, "string") == 0;
    *key = is_text ? expr_unary(scope->arena, EXPR_HASH_TEXT, operand.number) : operand.number;
    return compile_check_size(&expression->source, *key);
}
