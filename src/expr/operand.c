#include "expr/operand.h"

#include "expr/go_call.h"
#include "expr/libc_call.h"
#include "expr/registers.h"
#include "expr/saved.h"
#include "types/known.h"
#include "types/scalar_forms.h"
#include "types/variant.h"

#include <string.h>

const struct expr *operand_unavailable(struct arena *arena)
{
    const struct expr *zero = expr_constant(arena, 0);
    return expr_binary(arena, EXPR_DIVIDE, zero, zero);
}

void operand_set_number(struct expr_operand *operand, const char *type, const struct expr *number)
{
    operand->kind = OPERAND_NUMBER;
    operand->value = (struct value){.type = type_builtin(type)};
    operand->number = number;
}

bool operand_is_typed(const struct expr_operand *operand)
{
    return operand->kind == OPERAND_OBJECT || operand->kind == OPERAND_NUMBER;
}

bool operand_is_kind(const struct expr_operand *operand, enum type_kind kind)
{
    return operand_is_typed(operand) && type_strip(operand->value.type)->kind == kind;
}

bool operand_is_float(const struct expr_operand *operand)
{
    return operand_is_kind(operand, TYPE_FLOAT);
}

struct error *operand_error(const struct compilation *compilation,
                            const struct expr_operand *operand, const char *complaint)
{
    const struct node *node = operand->node;
    scoped_strbuf text = {0};
    bool is_named = node->kind == NODE_NAME || node->kind == NODE_MEMBER ||
                    node->kind == NODE_ARGUMENT || node->kind == NODE_RESULT;
    if (is_named)
        strbuf_format(&text, "in %s, '%s'", compilation->scope->name, node->text);
    else
        strbuf_add(&text, "this");
    if (operand_is_typed(operand)) {
        strbuf_add(&text, " has the type ");
        type_print(operand->value.type, NULL, &text);
    } else {
        strbuf_add(&text, operand->kind == OPERAND_SLICE ? " is a slice" : " is a string");
    }
    return lexer_error(compilation->source, node->at, "%s, %s", text.bytes, complaint);
}

// A filter on a value that is always unavailable would silently drop every event.
struct error *operand_fill_dropped(const struct compilation *compilation, const struct node *node,
                                   const struct expr **expr)
{
    if (*expr)
        return NULL;
    *expr = operand_unavailable(compilation->arena);
    if (!compilation->is_filter)
        return NULL;
    return lexer_error(compilation->source, node->at, "this value is unavailable at %s",
                       compilation->scope->name);
}

static bool is_scalar(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return kind == TYPE_BOOL || kind == TYPE_INTEGER || kind == TYPE_FLOAT || kind == TYPE_ENUM ||
           kind == TYPE_POINTER;
}

void operand_unwrap(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind == OPERAND_OBJECT)
        operand->value = value_unwrap(compilation->arena, &operand->value);
}

struct error *operand_load(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind == OPERAND_NUMBER)
        return NULL;
    operand_unwrap(compilation, operand);
    if (operand->kind == OPERAND_OBJECT) // as a number, several results are the first
        go_call_pick_result(compilation->arena, &operand->value, 0);
    struct value held;
    if (operand->kind == OPERAND_OBJECT &&
        (variant_find_number(compilation->arena, &operand->value, &held) ||
         containers_find_pointer(compilation->arena, &operand->value, &held)))
        operand->value = held;
    if (operand->kind != OPERAND_OBJECT || !is_scalar(operand->value.type))
        return operand_error(compilation, operand, "which is not a number");
    operand->kind = OPERAND_NUMBER;
    operand->number = value_number(compilation->arena, &operand->value);
    return operand_fill_dropped(compilation, operand->node, &operand->number);
}

struct error *operand_to_number(struct compilation *compilation, struct expr_operand *operand)
{
    operand_unwrap(compilation, operand);
    if (operand_is_kind(operand, TYPE_INTEGER) && type_size(operand->value.type) > sizeof(uint64_t))
        return error_hint(operand_error(compilation, operand, "but numbers have 64 bits here"),
                          "cast it to long for its low half");
    return operand_load(compilation, operand);
}

struct error *operand_to_integer(struct compilation *compilation, struct expr_operand *operand)
{
    operand_unwrap(compilation, operand);
    if (operand_is_float(operand))
        return operand_error(compilation, operand, "but an integer is needed here");
    return operand_to_number(compilation, operand);
}

struct value operand_to_value(struct compilation *compilation, const struct expr_operand *operand)
{
    if (operand->kind == OPERAND_OBJECT)
        return operand->value;
    const struct type *type =
        operand_is_float(operand) ? type_builtin("double") : operand->value.type;
    return value_from_bits(compilation->arena, type, operand->number);
}

// Only some callers may have left a part unfilled, so what is asked for by name is read, as a
// guess. A struct keeps its gaps for its members. Those at a line hold in every call, so a field
// keeps them.
static void trust_gaps(struct compilation *compilation, struct value *value)
{
    struct known known;
    compilation->is_guessed |= value->gaps.has_doubt;
    if ((!compilation->is_filter && compilation->scope->kind != SCOPE_CALL) ||
        !gaps_overlap(value->gaps, 0, type_size(value->type)) ||
        (type_is_record(value->type) && !known_describe(compilation->arena, value->type, &known)))
        return;
    value->gaps = (struct gaps){0};
    compilation->is_guessed = true;
}

// As in source, a reference is the object that it refers to.
void operand_set_object(struct compilation *compilation, struct expr_operand *operand,
                        struct value value)
{
    compilation->is_guessed |= value.is_guessed;
    operand->kind = OPERAND_OBJECT;
    value = go_call_unbox(compilation->arena, value);
    operand->value = scalar_as_plain(compilation->arena, &value);
    if (operand_is_kind(operand, TYPE_REFERENCE))
        value_dereference(compilation->arena, &value, &operand->value);
    trust_gaps(compilation, &operand->value);
}

static void set_from_entry(struct compilation *compilation, struct expr_operand *operand,
                           struct value value)
{
    operand_set_object(compilation, operand,
                       compilation->is_at_return ? saved_mark(compilation->arena, &value) : value);
}

static struct error *need_return(const struct compilation *compilation, const struct node *node)
{
    const struct scope *scope = compilation->scope;
    if (scope->has_return || (node->kind == NODE_CONTEXT && scope->kind != SCOPE_CALL))
        return NULL;
    if (scope->kind == SCOPE_CALL)
        return lexer_error(compilation->source, node->at, "the return of %s is not traced",
                           scope->name);
    return error_hint(lexer_error(compilation->source, node->at,
                                  "%s is an instruction, and has no result", scope->name),
                      "trace the function with -f");
}

static struct error *compile_result(struct compilation *compilation, struct expr_operand *operand)
{
    struct value value;
    TRY(need_return(compilation, operand->node));
    if (!registers_find(compilation->scope, operand->node, compilation->parent, &value))
        TRY(scope_find_result(compilation->scope, compilation->source, operand->node, &value));
    struct value named;
    if (operand->node->kind == NODE_NAME &&
        go_call_find_result(compilation->arena, compilation->scope->call, operand->node->text,
                            &named))
        value = named;
    operand_set_object(compilation, operand, value);
    return NULL;
}

static struct error *compile_failed(struct compilation *compilation, struct expr_operand *operand)
{
    const struct scope *scope = compilation->scope;
    const struct expr *failed =
        scope->has_return ? libc_call_failed(scope) ?: go_call_failed(scope->arena, scope->call)
                          : NULL;
    operand_set_number(operand, "bool", failed);
    if (failed)
        return NULL;
    // It has no column, as the user may have typed --failed.
    if (scope->span)
        return error_usage("--failed: %s is a span, and has no result", scope->name);
    if (!scope->has_return)
        return error_usage("--failed: %s has no return that is traced", scope->name);
    return error_hint(error_usage("--failed: graft knows no way in which %s fails", scope->name),
                      "--libcalls --failed shows the library calls that fail; for other functions, "
                      "say what a failure is, as with --filter '$retval < 0'");
}

static struct error *compile_name(struct compilation *compilation, const struct type *hint,
                                  struct expr_operand *operand)
{
    const struct node *node = operand->node;
    const struct expression *field = syntax_find_field(compilation->fields, node->text);
    if (field) {
        struct compilation inner = *compilation;
        inner.source = &field->source;
        inner.fields = NULL;
        TRY(operand_compile(&inner, field->root, NULL, operand));
        compilation->is_guessed = inner.is_guessed;
        if (operand->kind == OPERAND_LITERAL)
            return operand_error(&inner, operand, "which no field can be");
        operand->node = node;
        return NULL;
    }
    if (scope_names_result(compilation->scope, node->text))
        return compile_result(compilation, operand);
    struct named_value found;
    TRY(scope_find_name(compilation->scope, compilation->source, node, hint, &found));
    (found.is_from_entry ? set_from_entry : operand_set_object)(compilation, operand, found.value);
    return NULL;
}

struct error *operand_cast(struct compilation *compilation, const struct node *node,
                           struct expr_operand *operand)
{
    const struct scope *scope = compilation->scope;
    struct arena *arena = compilation->arena;
    bool is_string = strcmp(node->text, "string") == 0;
    const struct type *type = is_string ? type_builtin("char")
                                        : values_find_type(scope->values, scope->declarations,
                                                           scope->address, node->text);
    if (!type)
        return error_hint(
            lexer_error(compilation->source, node->at, "there is no type '%s'", node->text),
            "use string, a C type such as int, or a type that DWARF or --header declares");
    for (uint64_t stars = node->number + is_string; stars; stars--)
        type = type_pointer_to(arena, type);
    bool is_float = type_strip(type)->kind == TYPE_FLOAT;
    if (!is_scalar(type) || (!is_float && type_size(type) > sizeof(uint64_t)))
        return error_hint(lexer_error(compilation->source, node->at, "cannot cast to this type"),
                          "cast to a pointer to it, and follow that with * or ->");

    operand_unwrap(compilation, operand);
    if (operand_is_kind(operand, TYPE_ARRAY))
        TRY(access_take_address(compilation, operand));
    if (operand_is_float(operand) && !is_float)
        return operand_error(compilation, operand, "which cannot be cast to an integer");
    TRY(operand_load(compilation, operand));
    if (is_float)
        operand->number = operators_to_float(arena, operand);
    else if (type_strip(type)->kind == TYPE_BOOL)
        operand->number = expr_unary(arena, EXPR_NOT, expr_unary(arena, EXPR_NOT, operand->number));
    else
        operand->number = expr_extend(arena, operand->number, 8 * (unsigned)type_size(type),
                                      type_strip(type)->is_signed);
    operand->value = (struct value){.type = type};
    return NULL;
}

struct error *operand_compile(struct compilation *compilation, const struct node *node,
                              const struct type *hint, struct expr_operand *operand)
{
    struct arena *arena = compilation->arena;
    *operand = (struct expr_operand){.node = node};
    struct value value;
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_FLOAT:
        operand_set_number(operand, node->kind == NODE_FLOAT ? "double" : "long",
                           expr_constant(arena, node->number));
        return NULL;
    case NODE_STRING:
    case NODE_PROCNAME:
        operand->kind = node->kind == NODE_STRING ? OPERAND_LITERAL : OPERAND_PROCNAME;
        return NULL;
    case NODE_CONTEXT:
        if (node->number == CONTEXT_ERRNO)
            TRY(need_return(compilation, node));
        operand_set_number(
            operand, node->number == CONTEXT_THREAD_POINTER ? "unsigned long" : "int",
            expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = node->number}));
        return NULL;
    case NODE_NAME:
        return compile_name(compilation, hint, operand);
    case NODE_RESULT:
        return compile_result(compilation, operand);
    case NODE_FAILED:
        return compile_failed(compilation, operand);
    case NODE_ARGUMENT:
        if (!registers_find(compilation->scope, node, compilation->parent, &value))
            TRY(scope_find_argument(compilation->scope, compilation->source, node, &value));
        set_from_entry(compilation, operand, value);
        return NULL;
    case NODE_UNARY:
        if (*node->text == '*' || *node->text == '&')
            return access_compile(compilation, node, operand);
        return operators_compile(compilation, node, operand);
    case NODE_BINARY:
    case NODE_ALL:
    case NODE_ANY:
        return operators_compile(compilation, node, operand);
    default:
        return access_compile(compilation, node, operand);
    }
}
