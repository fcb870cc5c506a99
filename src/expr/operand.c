#include "expr/operand.h"

#include "expr/go_call.h"
#include "expr/libc_call.h"
#include "expr/registers.h"
#include "expr/saved.h"
#include "types/scalar_forms.h"
#include "types/variant.h"

#include <inttypes.h>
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

static bool is_typed(const struct expr_operand *operand)
{
    return operand->kind == OPERAND_OBJECT || operand->kind == OPERAND_NUMBER;
}

static bool is_kind(const struct expr_operand *operand, enum type_kind kind)
{
    return is_typed(operand) && type_strip(operand->value.type)->kind == kind;
}

bool operand_is_float(const struct expr_operand *operand)
{
    return is_kind(operand, TYPE_FLOAT);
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
    if (is_typed(operand)) {
        strbuf_add(&text, " has the type ");
        type_print(operand->value.type, NULL, &text);
    } else {
        strbuf_add(&text, operand->kind == OPERAND_SLICE ? " is a slice" : " is a string");
    }
    return lexer_error(compilation->source, node->at, "%s, %s", text.bytes, complaint);
}

// A filter on a value that is always unavailable would silently drop every event.
static struct error *fill_dropped(const struct compilation *compilation, const struct node *node,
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

static void unwrap(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind == OPERAND_OBJECT)
        operand->value = value_unwrap(compilation->arena, &operand->value);
}

static struct error *load(struct compilation *compilation, struct expr_operand *operand)
{
    if (operand->kind == OPERAND_NUMBER)
        return NULL;
    unwrap(compilation, operand);
    struct value held;
    if (operand->kind == OPERAND_OBJECT &&
        variant_find_number(compilation->arena, &operand->value, &held))
        operand->value = held;
    if (operand->kind != OPERAND_OBJECT || !is_scalar(operand->value.type))
        return operand_error(compilation, operand, "which is not a number");
    operand->kind = OPERAND_NUMBER;
    operand->number = value_number(compilation->arena, &operand->value);
    return fill_dropped(compilation, operand->node, &operand->number);
}

struct error *operand_to_number(struct compilation *compilation, struct expr_operand *operand)
{
    unwrap(compilation, operand);
    if (is_kind(operand, TYPE_INTEGER) && type_size(operand->value.type) > sizeof(uint64_t))
        return error_hint(operand_error(compilation, operand, "but numbers have 64 bits here"),
                          "cast it to long for its low half");
    return load(compilation, operand);
}

struct error *operand_to_integer(struct compilation *compilation, struct expr_operand *operand)
{
    unwrap(compilation, operand);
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

// As in source, a reference is the object that it refers to.
static void set_object(struct compilation *compilation, struct expr_operand *operand,
                       struct value value)
{
    compilation->is_guessed |= value.is_guessed;
    operand->kind = OPERAND_OBJECT;
    value = go_call_unbox(compilation->arena, value);
    operand->value = scalar_as_plain(compilation->arena, &value);
    if (is_kind(operand, TYPE_REFERENCE))
        value_dereference(compilation->arena, &value, &operand->value);
}

static void set_from_entry(struct compilation *compilation, struct expr_operand *operand,
                           struct value value)
{
    set_object(compilation, operand,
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
    set_object(compilation, operand, value);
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
    (found.is_from_entry ? set_from_entry : set_object)(compilation, operand, found.value);
    return NULL;
}

static bool follow(struct compilation *compilation, struct expr_operand *operand)
{
    if (!is_typed(operand))
        return false;
    struct value holder = operand_to_value(compilation, operand), target;
    holder = value_unwrap(compilation->arena, &holder);
    if ((!rust_wrapper_open(compilation->arena, &holder, &target) &&
         !value_dereference(compilation->arena, &holder, &target)) ||
        type_strip(target.type)->kind == TYPE_VOID)
        return false;
    set_object(compilation, operand, target);
    return true;
}

static bool find_member(struct compilation *compilation, const struct value *object,
                        const char *name, struct value *found)
{
    struct type_member member;
    struct dynamic_types *dynamic = values_dynamic_types(compilation->scope->values);
    if (!type_is_record(object->type) || !type_find_member(object->type, name, &member))
        return variant_find(compilation->arena, object, name, found) ||
               variant_find_in(compilation->arena, object,
                               dynamic_rust_types(dynamic, object->type), name, found) ||
               (type_is_record(object->type) && value_address(compilation->arena, object) &&
                variant_find_in(compilation->arena, object, dynamic_classes(dynamic, object->type),
                                name, found));
    *found = value_member(compilation->arena, object, &member);
    return true;
}

// `.` and `->` are the same, as LTTng has only the dot for what a pointer leads to.
static struct error *compile_member(struct compilation *compilation, const struct node *node,
                                    struct expr_operand *operand)
{
    struct value member;
    bool is_found = false;
    // Rust follows any number of pointers, as in an Option<Rc<RefCell<T>>>.
    int most = is_typed(operand) && type_strip(operand->value.type)->is_rust ? 6 : 2;
    for (int tries = 0; tries < most && !is_found && (!tries || follow(compilation, operand));
         tries++) {
        is_found = operand->kind == OPERAND_OBJECT && !node->number &&
                   find_member(compilation, &operand->value, node->text, &member);
        if (!is_found) {
            TRY(containers_call(compilation, node, operand, &member));
            is_found = member.type;
        }
    }
    if (is_found) {
        set_object(compilation, operand, member);
        return NULL;
    }
    if (node->number)
        return error_hint(operand_error(compilation, operand, "for which graft has no such method"),
                          "an expression runs none of the program's code; name a member instead");
    if (operand->kind != OPERAND_OBJECT || !type_is_record(operand->value.type))
        return operand_error(compilation, operand, "which has no members");
    scoped_strbuf type = {0};
    type_print(operand->value.type, NULL, &type);
    struct error *error =
        lexer_error(compilation->source, node->at, "%s has no member '%s'", type.bytes, node->text);
    if (!type_is_complete(operand->value.type))
        return error_hint(error, "it is only declared here, so its members are not known");
    scoped_strbuf members = {0};
    const struct variant *variant = type_body(operand->value.type)->variant;
    if (variant && type_strip(operand->value.type)->is_rust) {
        for (size_t i = 0; i < variant->count; i++)
            strbuf_format(&members, "%s%s", i ? ", " : "", variant->alternatives[i].name);
        return error_hint(error, "its variants are %s", members.bytes);
    }
    type_list_members(operand->value.type, &members);
    return error_hint(error, "its members are %s", members.length ? members.bytes : "none");
}

static struct error *find_elements(struct compilation *compilation,
                                   const struct expr_operand *operand, struct elements *elements,
                                   uint64_t *stride)
{
    *elements = operand->slice;
    if (operand->kind != OPERAND_SLICE) {
        struct value value = is_typed(operand) ? operand_to_value(compilation, operand)
                                               : (struct value){.type = type_builtin("void")};
        if (containers_can_index(compilation, operand))
            return error_hint(operand_error(compilation, operand, "which cannot be sliced"),
                              "take one element, as in d[0]");
        if (!value_elements(compilation->arena, &value, elements))
            return error_hint(operand_error(compilation, operand, "which has no elements"),
                              "cast an address first, as in ((char *)$arg0)[0:16]");
    }
    *stride = type_strip(elements->type)->kind == TYPE_VOID ? 1 : type_size(elements->type);
    if (!*stride)
        return operand_error(compilation, operand, "whose elements have no known size");
    return NULL;
}

static const struct expr *element_address(struct arena *arena, const struct expr *first,
                                          const struct expr *index, uint64_t stride)
{
    if (index->op == EXPR_CONSTANT)
        return expr_offset(arena, first, (int64_t)(index->value * stride));
    if (stride > 1)
        index = expr_binary(arena, EXPR_MULTIPLY, index, expr_constant(arena, stride));
    return expr_binary(arena, EXPR_ADD, first, index);
}

// An array of 0 or 1 elements that ends a struct is a flexible array member.
static const struct expr *known_count(const struct expr_operand *operand, const struct expr *count)
{
    return is_kind(operand, TYPE_ARRAY) && type_strip(operand->value.type)->count <= 1 ? NULL
                                                                                       : count;
}

// As std::get() does.
static struct error *compile_alternative(struct compilation *compilation, const struct node *index,
                                         const struct variant *variant,
                                         struct expr_operand *operand)
{
    if (index->kind != NODE_INTEGER || index->number >= variant->count)
        return lexer_error(compilation->source, index->at,
                           "the index of a variant must be the number of one of its alternatives");
    set_object(compilation, operand,
               variant_value(compilation->arena, &operand->value, variant, index->number));
    return NULL;
}

static struct error *compile_index(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *operand)
{
    struct arena *arena = compilation->arena;
    if (operand->kind == OPERAND_OBJECT && node->operands[1]->kind == NODE_INTEGER &&
        go_call_pick_result(arena, &operand->value, node->operands[1]->number)) {
        set_object(compilation, operand, operand->value);
        return NULL;
    }
    const struct variant *variant =
        operand->kind == OPERAND_OBJECT ? std_variant_describe(arena, operand->value.type) : NULL;
    if (variant)
        return compile_alternative(compilation, node->operands[1], variant, operand);
    unwrap(compilation, operand);
    if (node->operands[1]->kind == NODE_STRING && !containers_can_index(compilation, operand))
        follow(compilation, operand);
    if (containers_can_index(compilation, operand)) {
        struct value found;
        TRY(containers_index(compilation, node->operands[1], operand, &found));
        set_object(compilation, operand, found);
        return NULL;
    }
    struct elements elements;
    uint64_t stride;
    TRY(find_elements(compilation, operand, &elements, &stride));
    if (type_strip(elements.type)->kind == TYPE_VOID)
        elements.type = type_builtin("unsigned char");
    struct expr_operand index;
    TRY(operand_compile(compilation, node->operands[1], NULL, &index));
    TRY(operand_to_integer(compilation, &index));

    const struct expr *count = known_count(operand, elements.count);
    bool is_fixed = count && count->op == EXPR_CONSTANT && index.number->op == EXPR_CONSTANT;
    if (is_fixed && index.number->value >= count->value)
        return lexer_error(compilation->source, index.node->at,
                           "the index is outside the %" PRIu64 " elements", count->value);
    if (is_fixed && (is_kind(operand, TYPE_ARRAY) || is_kind(operand, TYPE_VECTOR) ||
                     (operand->kind == OPERAND_OBJECT && !elements.address &&
                      count->value * stride == type_size(operand->value.type)))) {
        set_object(compilation, operand,
                   value_part(arena, &operand->value, index.number->value * stride, elements.type));
        return NULL;
    }
    TRY(fill_dropped(compilation, operand->node, &elements.address));
    const struct expr *address = element_address(arena, elements.address, index.number, stride);
    if (count && !is_fixed)
        address =
            expr_new(arena, (struct expr){.op = EXPR_SELECT,
                                          .a = expr_binary(arena, EXPR_LESS, index.number, count),
                                          .b = address,
                                          .c = operand_unavailable(arena)});
    set_object(compilation, operand, value_at_address(elements.type, address));
    return NULL;
}

static struct error *compile_slice(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *operand)
{
    struct arena *arena = compilation->arena;
    struct elements elements;
    uint64_t stride;
    TRY(find_elements(compilation, operand, &elements, &stride));
    TRY(fill_dropped(compilation, operand->node, &elements.address));
    struct expr_operand bounds[2];
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        TRY(operand_compile(compilation, node->operands[1 + i], NULL, &bounds[i]));
        TRY(operand_to_integer(compilation, &bounds[i]));
    }
    const struct expr *from = bounds[0].number, *to = bounds[1].number;
    const struct expr *count = known_count(operand, elements.count);
    if (count)
        to = expr_new(arena, (struct expr){.op = EXPR_SELECT,
                                           .a = expr_binary(arena, EXPR_LESS_SIGNED, count, to),
                                           .b = count,
                                           .c = to});
    elements.address = element_address(arena, elements.address, from, stride);
    elements.count = from->op == EXPR_CONSTANT ? expr_offset(arena, to, (int64_t)-from->value)
                                               : expr_binary(arena, EXPR_SUBTRACT, to, from);
    elements.is_text = stride == 1;
    operand->kind = OPERAND_SLICE;
    operand->slice = elements;
    return NULL;
}

static struct error *take_address(struct compilation *compilation, struct expr_operand *operand)
{
    const struct expr *address =
        operand->kind == OPERAND_OBJECT ? value_address(compilation->arena, &operand->value) : NULL;
    if (!address)
        return operand_error(compilation, operand, "and is not in memory");
    operand->kind = OPERAND_NUMBER;
    operand->number = address;
    operand->value.type = type_pointer_to(compilation->arena, operand->value.type);
    return NULL;
}

static struct error *compile_cast(struct compilation *compilation, const struct node *node,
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

    unwrap(compilation, operand);
    if (is_kind(operand, TYPE_ARRAY))
        TRY(take_address(compilation, operand));
    if (operand_is_float(operand) && !is_float)
        return operand_error(compilation, operand, "which cannot be cast to an integer");
    TRY(load(compilation, operand));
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

// The nodes that work on the object of their first operand.
static struct error *compile_access(struct compilation *compilation, const struct node *node,
                                    struct expr_operand *operand)
{
    compilation->parent = node;
    TRY(operand_compile(compilation, node->operands[0], NULL, operand));
    if (node->kind == NODE_MEMBER)
        TRY(compile_member(compilation, node, operand));
    else if (node->kind == NODE_INDEX)
        TRY(compile_index(compilation, node, operand));
    else if (node->kind == NODE_SLICE)
        TRY(compile_slice(compilation, node, operand));
    else if (node->kind == NODE_CAST)
        TRY(compile_cast(compilation, node, operand));
    else if (*node->text == '&')
        TRY(take_address(compilation, operand));
    else if (!follow(compilation, operand))
        return error_hint(operand_error(compilation, operand, "which leads to no value"),
                          "cast an address first, as in *(int *)$arg0");
    operand->node = node;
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
            return compile_access(compilation, node, operand);
        return operators_compile(compilation, node, operand);
    case NODE_BINARY:
    case NODE_ALL:
    case NODE_ANY:
        return operators_compile(compilation, node, operand);
    default:
        return compile_access(compilation, node, operand);
    }
}
