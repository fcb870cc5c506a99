// The parts of an object, and what it leads to: members, elements, slices, `*` and `&`.
#include "expr/go_call.h"
#include "expr/operand.h"
#include "types/variant.h"

#include <inttypes.h>

static bool follow(struct compilation *compilation, struct expr_operand *operand)
{
    if (!operand_is_typed(operand))
        return false;
    struct value holder = operand_to_value(compilation, operand), target;
    holder = value_unwrap(compilation->arena, &holder);
    if ((!rust_wrapper_open(compilation->arena, &holder, &target) &&
         !value_dereference(compilation->arena, &holder, &target)) ||
        type_strip(target.type)->kind == TYPE_VOID)
        return false;
    operand_set_object(compilation, operand, target);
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
    int most = operand_is_typed(operand) && type_strip(operand->value.type)->is_rust ? 6 : 2;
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
        operand_set_object(compilation, operand, member);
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
        struct value value = operand_is_typed(operand)
                                 ? operand_to_value(compilation, operand)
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
    return operand_is_kind(operand, TYPE_ARRAY) && type_strip(operand->value.type)->count <= 1
               ? NULL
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
    operand_set_object(compilation, operand,
                       variant_value(compilation->arena, &operand->value, variant, index->number));
    return NULL;
}

static struct error *compile_index(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *operand)
{
    struct arena *arena = compilation->arena;
    if (operand->kind == OPERAND_OBJECT && node->operands[1]->kind == NODE_INTEGER &&
        go_call_pick_result(arena, &operand->value, node->operands[1]->number)) {
        operand_set_object(compilation, operand, operand->value);
        return NULL;
    }
    const struct variant *variant =
        operand->kind == OPERAND_OBJECT ? std_variant_describe(arena, operand->value.type) : NULL;
    if (variant)
        return compile_alternative(compilation, node->operands[1], variant, operand);
    operand_unwrap(compilation, operand);
    if (node->operands[1]->kind == NODE_STRING && !containers_can_index(compilation, operand))
        follow(compilation, operand);
    if (containers_can_index(compilation, operand)) {
        struct value found;
        TRY(containers_index(compilation, node->operands[1], operand, &found));
        operand_set_object(compilation, operand, found);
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
    if (is_fixed &&
        (operand_is_kind(operand, TYPE_ARRAY) || operand_is_kind(operand, TYPE_VECTOR) ||
         (operand->kind == OPERAND_OBJECT && !elements.address &&
          count->value * stride == type_size(operand->value.type)))) {
        operand_set_object(
            compilation, operand,
            value_part(arena, &operand->value, index.number->value * stride, elements.type));
        return NULL;
    }
    TRY(operand_fill_dropped(compilation, operand->node, &elements.address));
    const struct expr *address = element_address(arena, elements.address, index.number, stride);
    if (count && !is_fixed)
        address =
            expr_new(arena, (struct expr){.op = EXPR_SELECT,
                                          .a = expr_binary(arena, EXPR_LESS, index.number, count),
                                          .b = address,
                                          .c = operand_unavailable(arena)});
    operand_set_object(compilation, operand, value_at_address(elements.type, address));
    return NULL;
}

static struct error *compile_slice(struct compilation *compilation, const struct node *node,
                                   struct expr_operand *operand)
{
    struct arena *arena = compilation->arena;
    struct elements elements;
    uint64_t stride;
    TRY(find_elements(compilation, operand, &elements, &stride));
    TRY(operand_fill_dropped(compilation, operand->node, &elements.address));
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

struct error *access_take_address(struct compilation *compilation, struct expr_operand *operand)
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

struct error *access_compile(struct compilation *compilation, const struct node *node,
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
        TRY(operand_cast(compilation, node, operand));
    else if (*node->text == '&')
        TRY(access_take_address(compilation, operand));
    else if (!follow(compilation, operand))
        return error_hint(operand_error(compilation, operand, "which leads to no value"),
                          "cast an address first, as in *(int *)$arg0");
    operand->node = node;
    return NULL;
}
