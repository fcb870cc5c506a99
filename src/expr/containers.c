// Looks into the library's containers and tuples (types/known.h): sizes, indexes and keys.
#include "expr/operand.h"
#include "types/dynamic.h"
#include "types/known.h"
#include "types/spelling.h"

#include <string.h>

struct container {
    struct value value;
    struct known known;
};

static bool open_container(struct arena *arena, const struct expr_operand *operand,
                           struct container *container)
{
    if (operand->kind != OPERAND_OBJECT)
        return false;
    container->value = value_unwrap(arena, &operand->value);
    return known_describe(arena, container->value.type, &container->known);
}

static const struct expr *variable(struct arena *arena, enum walk_variable which)
{
    return expr_new(arena, (struct expr){.op = EXPR_WALKED, .value = which});
}

// NULL unless the container is in memory, or is one word as a map of Go is.
static const struct expr *search(struct arena *arena, const struct container *container,
                                 struct search how, const struct expr *key)
{
    const struct expr *address = value_address(arena, &container->value);
    how.walk = container->known.walk;
    how.size = (uint32_t)type_size(container->value.type);
    if (!address && how.size == sizeof(uint64_t)) {
        address = value_bits(arena, &container->value, 0, how.size);
        how.size = 0;
    }
    return address ? expr_new(arena, (struct expr){.op = EXPR_SEARCH,
                                                   .search = arena_copy(arena, &how, 1, sizeof how),
                                                   .a = address,
                                                   .b = key})
                   : NULL;
}

// NULL if it is unavailable.
static const struct expr *walked_size(struct arena *arena, const struct container *container)
{
    const struct expr *const *exprs = container->known.walk->exprs;
    if (!exprs[WALK_LENGTH])
        return search(arena, container, (struct search){0}, NULL);
    return value_bind(arena,
                      exprs[WALK_IS_SOUND]
                          ? expr_only_if(arena, exprs[WALK_IS_SOUND], exprs[WALK_LENGTH])
                          : exprs[WALK_LENGTH],
                      &container->value);
}

static const struct expr *with_index(struct arena *arena, const struct expr *expr,
                                     const struct expr *index)
{
    if (!expr || expr->op == EXPR_WALKED)
        return expr ? index : NULL;
    struct expr copy = *expr;
    copy.a = with_index(arena, expr->a, index);
    copy.b = with_index(arena, expr->b, index);
    copy.c = with_index(arena, expr->c, index);
    return expr_new(arena, copy);
}

// Slots that are all in use need no walk.
static struct value element_at(struct arena *arena, const struct container *container,
                               const struct expr *index)
{
    const struct walk *walk = container->known.walk;
    const struct type *type = container->known.element;
    if (walk->shape != WALK_INDEXED || walk->exprs[WALK_IS_USED] || !walk->exprs[WALK_LENGTH]) {
        struct search how = {.test = expr_binary(arena, EXPR_EQUAL, variable(arena, WALKED_COUNT),
                                                 variable(arena, WALKED_KEY)),
                             .result = variable(arena, WALKED_ELEMENT)};
        return value_at_address(type, search(arena, container, how, index));
    }
    const struct expr *size = walked_size(arena, container);
    const struct expr *found = value_bind(arena, walk->exprs[WALK_START], &container->value);
    if (!size || !found)
        return (struct value){.type = type};
    found = expr_only_if(arena, expr_binary(arena, EXPR_LESS, index, size),
                         with_index(arena, found, index));
    return walk->is_computed ? value_from_bits(arena, type, found) : value_at_address(type, found);
}

static struct error *test_text(struct compilation *compilation, const struct container *container,
                               struct expr_operand *key, const char *pattern, struct search *how)
{
    struct arena *arena = compilation->arena;
    scoped_strbuf plain = {0};
    const char *rest, *name = type_strip(key->value.type)->name;
    operators_unquote(pattern, &plain, &rest);
    struct elements text;
    // A path is text too, but is not sorted as text.
    how->is_ordered = container->known.key_order && !*rest && name &&
                      strstr(name, "char_traits<") && value_elements(arena, &key->value, &text) &&
                      text.is_text;
    if (!how->is_ordered)
        return operators_match(compilation, key, pattern, &how->test);
    how->test = expr_new(arena, (struct expr){.op = EXPR_COMPARE,
                                              .pattern = arena_strdup(arena, strbuf_text(&plain)),
                                              .a = text.address,
                                              .b = text.count});
    return NULL;
}

static struct error *test_number(struct compilation *compilation, const struct container *container,
                                 struct expr_operand *key, struct search *how)
{
    struct arena *arena = compilation->arena;
    struct elements elements;
    if (value_elements(arena, &key->value, &elements) && elements.count)
        return operand_error(compilation, key, "and only a literal can be compared with it");
    // An enum or a class may have an order of its own.
    how->is_ordered =
        container->known.key_order && type_strip(key->value.type)->kind == TYPE_INTEGER;
    TRY(operand_to_integer(compilation, key));
    const struct expr *own = key->number, *sought = variable(arena, WALKED_KEY);
    enum expr_op less = type_strip(key->value.type)->is_signed ? EXPR_LESS_SIGNED : EXPR_LESS;
    how->test = how->is_ordered
                    ? expr_binary(arena, EXPR_SUBTRACT, expr_binary(arena, less, sought, own),
                                  expr_binary(arena, less, own, sought))
                    : expr_binary(arena, EXPR_EQUAL, own, sought);
    return NULL;
}

// Looks for the key that `node` gives. `*found` is as `result` says, and NULL if it is unavailable.
static struct error *find_key(struct compilation *compilation, const struct container *container,
                              const struct node *node, const struct expr *result,
                              const struct expr **found)
{
    struct arena *arena = compilation->arena;
    const struct node own = {.kind = NODE_NAME, .at = node->at, .text = "the key"};
    struct expr_operand sought, key = {OPERAND_OBJECT, &own,
                                       .value = value_at_address(container->known.element,
                                                                 variable(arena, WALKED_ELEMENT))};
    if (container->known.is_map)
        key.value = value_member(arena, &key.value, &type_body(key.value.type)->members[0]);
    struct search how = {.result = result};
    TRY(operand_compile(compilation, node, key.value.type, &sought));
    if (sought.kind == OPERAND_LITERAL) {
        TRY(test_text(compilation, container, &key, node->text, &how));
    } else {
        TRY(test_number(compilation, container, &key, &how));
        TRY(operand_to_integer(compilation, &sought));
    }
    if (how.is_ordered && container->known.key_order < 0)
        how.test = expr_binary(arena, EXPR_SUBTRACT, expr_constant(arena, 0), how.test);
    *found = search(arena, container, how, sought.number);
    return NULL;
}

static struct error *index_map(struct compilation *compilation, const struct container *map,
                               const struct node *key, struct value *found)
{
    struct arena *arena = compilation->arena;
    const struct type_member *held = &type_body(map->known.element)->members[1];
    const struct expr *address = map->known.walk->exprs[WALK_VALUE];
    if (!address)
        address = expr_offset(arena, variable(arena, WALKED_ELEMENT), (int64_t)held->offset);
    TRY(find_key(compilation, map, key, address, &address));
    *found = value_at_address(held->type, address);
    return NULL;
}

static struct error *index_tuple(struct compilation *compilation, const struct container *tuple,
                                 const struct node *index, struct value *found)
{
    const struct type_body *body = type_body(tuple->known.element);
    for (size_t i = 0, named = 0; index->kind == NODE_INTEGER && i < body->member_count; i++) {
        if (body->members[i].name && named++ == index->number) {
            *found = value_member(compilation->arena, &tuple->value, &body->members[i]);
            return NULL;
        }
    }
    return lexer_error(compilation->source, index->at,
                       "the index of a tuple must be the number of one of its members");
}

bool containers_can_index(struct compilation *compilation, const struct expr_operand *operand)
{
    struct container container;
    return open_container(compilation->arena, operand, &container) &&
           (container.known.walk || container.known.kind == KNOWN_TUPLE);
}

struct error *containers_index(struct compilation *compilation, const struct node *index,
                               const struct expr_operand *operand, struct value *found)
{
    struct container container;
    if (!open_container(compilation->arena, operand, &container))
        return operand_error(compilation, operand, "which has no elements");
    if (container.known.kind == KNOWN_TUPLE)
        return index_tuple(compilation, &container, index, found);
    if (container.known.is_map)
        return index_map(compilation, &container, index, found);
    struct expr_operand number;
    TRY(operand_compile(compilation, index, NULL, &number));
    TRY(operand_to_integer(compilation, &number));
    *found = element_at(compilation->arena, &container, number.number);
    return NULL;
}

static bool find_size(struct arena *arena, const struct expr_operand *operand,
                      const struct expr **size)
{
    struct container container;
    if (!open_container(arena, operand, &container) ||
        (!container.known.walk && container.known.kind > KNOWN_ARRAY))
        return false;
    *size = container.known.walk ? walked_size(arena, &container)
                                 : value_bind(arena, container.known.length, &container.value);
    return true;
}

// Elements in a row are searched as slots are.
static bool open_for_search(struct arena *arena, const struct expr_operand *operand,
                            struct container *container)
{
    struct known *known = &container->known;
    if (!open_container(arena, operand, container))
        return false;
    if (known->kind == KNOWN_SEQUENCE) {
        const struct expr *offset = expr_binary(arena, EXPR_MULTIPLY, variable(arena, WALKED_INDEX),
                                                expr_constant(arena, type_size(known->element)));
        struct walk walk = {WALK_INDEXED, .exprs = {[WALK_START] = expr_binary(
                                                        arena, EXPR_ADD, known->address, offset),
                                                    [WALK_LENGTH] = known->length}};
        known->walk = arena_copy(arena, &walk, 1, sizeof walk);
    }
    return known->walk && !known->walk->is_computed;
}

bool containers_find_pointer(struct arena *arena, const struct value *holder, struct value *pointer)
{
    const struct type *type = type_strip(holder->type), *target = type_builtin("void");
    const struct expr *address = dynamic_function_is_set(arena, type);
    struct known known;
    if (!address && type->name && spelling_starts_with(type->name, "std::") &&
        strcmp(spelling_bare_name(arena, type->name), "reference_wrapper") != 0 &&
        known_describe(arena, type, &known) && known.kind == KNOWN_POINTER) {
        address = known.address;
        target = known.element;
    }
    if (!address)
        return false;
    *pointer =
        value_from_bits(arena, type_pointer_to(arena, target), value_bind(arena, address, holder));
    return true;
}

// The methods of what holds one thing or none. The result is left alone if `holder` lacks it.
static void call_holder(struct arena *arena, enum method method, const struct value *holder,
                        struct value *result)
{
    const struct variant *variant = std_variant_describe(arena, holder->type);
    struct known known;
    bool is_optional = known_describe(arena, holder->type, &known) && known.kind == KNOWN_OPTIONAL;
    if (method == METHOD_INDEX && variant)
        *result = value_from_bits(arena, type_builtin("size_t"),
                                  value_bind(arena, variant->selector, holder));
    else if (method == METHOD_HAS_VALUE && is_optional)
        *result =
            value_from_bits(arena, type_builtin("bool"), value_bind(arena, known.length, holder));
    else if (method == METHOD_VALUE && is_optional)
        value_dereference(arena, holder, result);
    else if (method == METHOD_GET && !dynamic_is_function(holder->type))
        containers_find_pointer(arena, holder, result);
}

struct error *containers_call(struct compilation *compilation, const struct node *node,
                              const struct expr_operand *operand, struct value *result)
{
    struct arena *arena = compilation->arena;
    enum method method = syntax_find_method(node->text);
    struct container container;
    const struct expr *number;
    *result = (struct value){0};
    if (method == METHOD_HELD && operand->kind == OPERAND_OBJECT) {
        struct value held = value_unwrap(arena, &operand->value);
        if (!type_is_record(held.type) && type_is_record(operand->value.type))
            *result = held;
    } else if (method == METHOD_SIZE && find_size(arena, operand, &number)) {
        *result = value_from_bits(arena, type_builtin("size_t"), number);
    } else if (method == METHOD_EMPTY && find_size(arena, operand, &number)) {
        *result = value_from_bits(arena, type_builtin("bool"),
                                  number ? expr_unary(arena, EXPR_NOT, number) : NULL);
    } else if (method == METHOD_CONTAINS && node->operand_count > 1 &&
               open_for_search(arena, operand, &container)) {
        TRY(find_key(compilation, &container, node->operands[1], NULL, &number));
        *result = value_from_bits(arena, type_builtin("bool"), number);
    } else if (node->number && operand->kind == OPERAND_OBJECT) {
        call_holder(arena, method, &operand->value, result);
    }
    return NULL;
}
