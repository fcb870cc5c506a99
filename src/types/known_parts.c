// The shapes that hold a fixed number of things (types/known_rows.h).
#include "event/style.h"
#include "types/known_rows.h"

#include <stdlib.h>
#include <string.h>

static bool lay_out(struct arena *arena, const struct type *const *types, size_t count,
                    struct type_body *body)
{
    struct type_member *members = arena_alloc(arena, count, sizeof *members);
    body->members = members;
    body->member_count = count;
    body->size = 0;
    body->alignment = 1;
    body->passing = PASS_BY_VALUE;
    for (size_t i = 0; i < count; i++) {
        if (!types[i] || !type_is_complete(types[i]) || type_size(types[i]) > UINT32_MAX)
            return false;
        uint32_t alignment = type_alignment(types[i]);
        members[i] =
            (struct type_member){.type = types[i], .offset = known_align(body->size, alignment)};
        body->size = members[i].offset + type_size(types[i]);
        body->alignment = alignment > body->alignment ? alignment : body->alignment;
        const struct type *inner = type_strip(types[i]);
        while (inner->kind == TYPE_ARRAY)
            inner = type_strip(inner->target);
        if (type_is_record(inner) && body->passing != PASS_BY_REFERENCE &&
            type_body(inner)->passing != PASS_BY_VALUE)
            body->passing = type_body(inner)->passing;
    }
    body->size = known_align(body->size, body->alignment);
    return body->size <= UINT32_MAX;
}

bool known_hold(struct arena *arena, const struct type *const *types, size_t count,
                struct type_body *body)
{
    bool is_complete = lay_out(arena, types, count, body);
    for (size_t i = 0; i < count; i++)
        ((struct type_member *)body->members)[i].is_artificial = true;
    return is_complete;
}

static bool has_only_complete_parts(const struct type *type, unsigned *tries)
{
    for (type = type_strip(type); type->kind == TYPE_ARRAY;)
        type = type_strip(type->target);
    if (!type_is_complete(type) || !*tries)
        return false;
    --*tries;
    for (size_t i = 0; type_is_record(type) && i < type_body(type)->member_count; i++)
        if (!has_only_complete_parts(type_body(type)->members[i].type, tries))
            return false;
    return true;
}

bool known_is_surely_aligned(const struct type *type)
{
    unsigned tries = 1024;
    uint64_t alignment = type_alignment(type);
    return !type_is_record(type) || alignment >= KNOWN_WORD || type_size(type) & alignment ||
           has_only_complete_parts(type, &tries);
}

const struct type *known_struct(struct arena *arena, const struct type *const *types,
                                const char *const *names, size_t count)
{
    struct type_body *body = arena_new(arena, struct type_body);
    if (!lay_out(arena, types, count, body))
        return NULL;
    body->is_complete = true;
    for (size_t i = 0; i < count; i++) {
        if (body->members[i].offset % KNOWN_WORD && !known_is_surely_aligned(types[i]))
            return NULL;
        ((struct type_member *)body->members)[i].name = names ? names[i] : NULL;
    }
    return type_new(arena, (struct type){.kind = TYPE_STRUCT, .body = body});
}

static const struct type *argument(const struct type_body *body, size_t index)
{
    return index < body->argument_count ? body->arguments[index].type : NULL;
}

static bool describe_optional(const struct known_instance *instance, struct known *known)
{
    uint64_t size = type_size(known->element);
    known->length = expr_self(instance->arena, size, 1);
    return size && size < instance->body->size;
}

static bool declare_optional(struct arena *arena, const struct known_row *row,
                             struct type_body *body)
{
    (void)row;
    return known_hold(arena, (const struct type *[]){argument(body, 0), type_builtin("bool")}, 2,
                      body);
}

static bool describe_pointer(const struct known_instance *instance, struct known *known)
{
    (void)instance;
    return type_strip(known->element)->kind != TYPE_ARRAY;
}

// The count follows the block's pointer to its virtual table.
static bool describe_weak(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    bool is_from_one = instance->row->shape == &shape_weak_from_one;
    uint32_t size = is_from_one ? sizeof(int32_t) : sizeof(int64_t);
    const struct expr *block = known->length, *null = expr_constant(arena, 0);
    const struct expr *count = expr_extend(
        arena, expr_load(arena, expr_offset(arena, block, KNOWN_WORD), size), 8 * size, true);
    const struct expr *has_expired =
        expr_binary(arena, EXPR_LESS_SIGNED, count, expr_constant(arena, is_from_one));
    known->address =
        expr_select(arena, block, expr_select(arena, has_expired, null, known->address), null);
    return describe_pointer(instance, known);
}

static bool declare_first(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    (void)row;
    return known_hold(arena, (const struct type *[]){argument(body, 0)}, 1, body);
}

// An atomic smart pointer keeps a lock among the bits of its pointers.
static bool describe_atomic(const struct known_instance *instance, struct known *known)
{
    const char *name = type_strip(known->element)->name;
    return type_size(known->element) == instance->body->size &&
           !(name &&
             (known_is_standard(name, "shared_ptr<") || known_is_standard(name, "weak_ptr<")));
}

// An atomic struct may be padded, and is aligned to its size.
static bool declare_atomic(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    return declare_first(arena, row, body) && body->size == body->alignment;
}

// The style for the unit that a duration's name gives as a std::ratio, or NULL.
static const char *style_of_unit(const char *duration, enum style_kind kind)
{
    size_t length;
    const char *ratio = known_argument_text(duration, 1, &length);
    const char *seconds = ratio ? known_argument_text(ratio, 0, &length) : "1";
    const char *parts = ratio ? known_argument_text(ratio, 1, &length) : NULL;
    const struct style *style = seconds ? style_of_time(kind, strtoll(seconds, NULL, 10),
                                                        parts ? strtoll(parts, NULL, 10) : 1)
                                        : NULL;
    return style ? style->name : NULL;
}

static bool describe_duration(const struct known_instance *instance, struct known *known)
{
    known->style = style_of_unit(instance->type->name, STYLE_DURATION);
    return type_size(known->element) == instance->body->size;
}

// Only the system's clock counts from a known date.
static bool describe_time_point(const struct known_instance *instance, struct known *known)
{
    const char *name = instance->type->name;
    size_t length;
    const char *clock = known_argument_text(name, 0, &length);
    known->element = argument(instance->body, 1);
    if (!known->element || !type_strip(known->element)->name)
        return false;
    if (clock && (known_is_standard(clock, "chrono::system_clock") ||
                  known_is_standard(clock, "chrono::_V2::system_clock")))
        known->style = style_of_unit(type_strip(known->element)->name, STYLE_DATE);
    return type_size(known->element) == instance->body->size;
}

static bool describe_adaptor(const struct known_instance *instance, struct known *known)
{
    known->element = argument(instance->body, 1);
    return known->element && type_size(known->element) &&
           type_size(known->element) <= instance->body->size;
}

// A policy that is a member takes a byte, though it holds nothing.
static bool declare_second(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    return known_hold(arena, (const struct type *[]){argument(body, 1), type_builtin("char")},
                      row->policies ? 2 : 1, body);
}

static bool describe_pair(const struct known_instance *instance, struct known *known)
{
    known->element = type_new(instance->arena, (struct type){TYPE_STRUCT, .body = instance->body});
    return true;
}

// Its members are public, so a declaration gets the real ones.
static bool declare_pair(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    (void)row;
    if (!lay_out(arena, (const struct type *[]){argument(body, 0), argument(body, 1)}, 2, body))
        return false;
    ((struct type_member *)body->members)[0].name = "first";
    ((struct type_member *)body->members)[1].name = "second";
    body->is_opaque = false;
    return true;
}

static bool is_empty(const struct type *type)
{
    const struct type_body *body = type_body(type);
    for (size_t i = 0; i < body->member_count; i++)
        if (!body->members[i].is_base || !is_empty(body->members[i].type))
            return false;
    return type_is_record(type);
}

// Lists a tuple's types in the order in which they lie. An empty class may or may not take room.
static bool list_parts(const struct known_row *row, const struct type_body *body,
                       const struct type *types[KNOWN_ALL_ARGUMENTS])
{
    size_t count = body->argument_count;
    for (size_t i = 0; i < count && count < KNOWN_ALL_ARGUMENTS; i++) {
        types[i] = argument(body, row->shape == &shape_reversed_tuple ? count - 1 - i : i);
        if (!types[i] || is_empty(types[i]))
            return false;
    }
    return count < KNOWN_ALL_ARGUMENTS;
}

// Where the base is that holds part number `index`, if DWARF has that much.
static bool find_leaf(const struct type *type, size_t index, unsigned *tries, uint64_t *offset)
{
    const char *name = type_strip(type)->name;
    if (name &&
        (known_is_standard(name, "_Head_base<") || known_is_standard(name, "__tuple_leaf<")))
        return strtoull(strchr(name, '<') + 1, NULL, 10) == index;
    const struct type_body *body = type_body(type);
    for (size_t i = 0; i < body->member_count && *tries; i++) {
        --*tries;
        if (find_leaf(body->members[i].type, index, tries, offset)) {
            *offset += body->members[i].offset;
            return true;
        }
    }
    return false;
}

static bool place_as_stated(const struct known_instance *instance, struct type_member *members)
{
    const struct type_body *body = instance->body;
    for (size_t i = 0; i < body->argument_count; i++) {
        struct type_member *member = &members[i];
        *member = (struct type_member){.type = argument(body, i)};
        if (!member->type || !type_is_complete(member->type) ||
            !find_leaf(instance->type, i, &(unsigned){4 * KNOWN_ALL_ARGUMENTS}, &member->offset) ||
            member->offset + type_size(member->type) > body->size)
            return false;
    }
    return true;
}

static bool place_in_order(const struct known_instance *instance, struct type_member *members)
{
    const struct type *types[KNOWN_ALL_ARGUMENTS];
    size_t count = instance->body->argument_count;
    const struct type *laid = list_parts(instance->row, instance->body, types)
                                  ? known_struct(instance->arena, types, NULL, count)
                                  : NULL;
    if (!laid || type_size(laid) != instance->body->size)
        return false;
    bool is_reversed = instance->row->shape == &shape_reversed_tuple;
    for (size_t i = 0; i < count; i++)
        members[i] = laid->body->members[is_reversed ? count - 1 - i : i];
    return true;
}

static bool describe_tuple(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    size_t count = instance->body->argument_count;
    struct type_member *members = arena_alloc(arena, count, sizeof *members);
    if (count >= KNOWN_ALL_ARGUMENTS ||
        (!place_as_stated(instance, members) && !place_in_order(instance, members)))
        return false;
    for (size_t i = 0; i < count; i++)
        members[i].name = arena_format(arena, "_%zu", i);
    struct type_body body = {.is_complete = true,
                             .size = instance->body->size,
                             .alignment = instance->body->alignment,
                             .members = members,
                             .member_count = count};
    known->element = type_new(
        arena, (struct type){TYPE_STRUCT, .body = arena_copy(arena, &body, 1, sizeof body)});
    known->style = "tuple";
    return true;
}

static bool declare_tuple(struct arena *arena, const struct known_row *row, struct type_body *body)
{
    const struct type *types[KNOWN_ALL_ARGUMENTS];
    return list_parts(row, body, types) && known_hold(arena, types, body->argument_count, body);
}

const struct known_shape shape_optional = {KNOWN_OPTIONAL, describe_optional, declare_optional};
const struct known_shape shape_pointer = {KNOWN_POINTER, describe_pointer, NULL};
const struct known_shape shape_weak_from_one = {KNOWN_POINTER, describe_weak, NULL};
const struct known_shape shape_weak_from_zero = {KNOWN_POINTER, describe_weak, NULL};
const struct known_shape shape_atomic = {KNOWN_WRAPPER, describe_atomic, declare_atomic};
const struct known_shape shape_duration = {KNOWN_WRAPPER, describe_duration, declare_first};
const struct known_shape shape_time_point = {KNOWN_WRAPPER, describe_time_point, declare_second};
const struct known_shape shape_adaptor = {KNOWN_WRAPPER, describe_adaptor, declare_second};
const struct known_shape shape_pair = {KNOWN_TUPLE, describe_pair, declare_pair};
const struct known_shape shape_tuple = {KNOWN_TUPLE, describe_tuple, declare_tuple};
const struct known_shape shape_reversed_tuple = {KNOWN_TUPLE, describe_tuple, declare_tuple};
