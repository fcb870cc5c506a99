#include "args/object_shape.h"

#include "types/known.h"
#include "types/variant.h"

#include <string.h>

enum { MAX_NESTING = 32, MAX_PARTS = 4 * MAX_JUDGED_BYTES, EXTENDED_BYTES = 10 };

struct shaping {
    struct object_shape *shape;
    struct arena *arena;
    unsigned parts;
};

static int64_t end_of(const struct object_shape *shape, int64_t start, uint64_t size)
{
    return size < (uint64_t)(shape->size - start) ? start + (int64_t)size : shape->size;
}

static void add_bytes(struct object_shape *shape, int64_t start, uint64_t size)
{
    for (int64_t i = start; i < end_of(shape, start, size); i++)
        shape->bytes[i].value_bits = UINT8_MAX;
}

static void add_group(struct object_shape *shape, struct shape_group group, uint64_t size)
{
    bool is_optional = group.kind == GROUP_TEXT || group.kind == GROUP_UNION;
    group.end = end_of(shape, group.start, size);
    for (int64_t i = group.start; is_optional && i < group.end; i++)
        shape->bytes[i].is_optional = true;
    vec_push(&shape->groups, group);
}

static void add_bit_field(struct object_shape *shape, int64_t start,
                          const struct type_member *member)
{
    enum { WIDEST_LOAD = 8 };
    int64_t first = 8 * start + member->bit_offset, end = first + member->bit_count;
    for (int64_t bit = first; member->name && bit < end && bit / 8 < shape->size; bit++)
        shape->bytes[bit / 8].value_bits |= (uint8_t)(1U << bit % 8);
    for (int64_t i = start / WIDEST_LOAD * WIDEST_LOAD;
         i < shape->size && i / WIDEST_LOAD <= (end - 1) / 8 / WIDEST_LOAD; i++)
        shape->bytes[i].is_near_bits = true;
}

static void add_bytes_read(struct object_shape *shape, int64_t start, const struct expr *expr)
{
    if (!expr)
        return;
    if (expr->op == EXPR_SELF)
        add_bytes(shape, end_of(shape, start, expr->value), expr->size);
    add_bytes_read(shape, start, expr->a);
    add_bytes_read(shape, start, expr->b);
    add_bytes_read(shape, start, expr->c);
}

static void add_part(struct shaping *shaping, const struct type *type, int64_t start,
                     unsigned depth)
{
    struct object_shape *shape = shaping->shape;
    type = type_strip(type);
    uint64_t size = type_size(type);
    struct known known;
    if (start >= shape->size || depth > MAX_NESTING || shaping->parts++ > MAX_PARTS)
        return;
    bool is_known = type_is_record(type) && known_describe(shaping->arena, type, &known);
    shape->has_container |= is_known && (known.address || known.walk);
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX) {
        const struct type *element = type_strip(type->target);
        uint64_t stride = type_size(element);
        if (type->kind == TYPE_ARRAY)
            add_group(shape,
                      (struct shape_group){element->is_char ? GROUP_TEXT : GROUP_ARRAY, start, 0},
                      size);
        for (int64_t at = start; stride && at < end_of(shape, start, size);
             at = end_of(shape, at, stride))
            add_part(shaping, element, at, depth + 1);
    } else if (!type_is_record(type)) {
        bool is_extended = type->kind == TYPE_FLOAT && type->format == FLOAT_EXTENDED;
        add_bytes(shape, start, is_extended ? EXTENDED_BYTES : size);
    } else if (is_known &&
               ((known.kind == KNOWN_SEQUENCE && !known.style) || known.kind == KNOWN_POINTER)) {
        // A capacity or a count of owners is not shown.
        add_group(shape, (struct shape_group){GROUP_BOUNDS, start, 0}, size);
        add_bytes_read(shape, start, known.address);
        add_bytes_read(shape, start, known.length);
    } else if (type->is_rust && variant_of(shaping->arena, type)) {
        add_group(shape, (struct shape_group){GROUP_UNION, start, 0}, size);
        add_bytes(shape, start, size);
    } else {
        const struct type_body *body = type_body(type);
        for (int64_t i = start; body->has_constructors && i < end_of(shape, start, size); i++)
            shape->bytes[i].is_constructed = true;
        if (type->kind == TYPE_UNION)
            add_group(shape, (struct shape_group){GROUP_UNION, start, 0}, size);
        for (const struct type_member *member = body->members;
             member < body->members + body->member_count; member++) {
            int64_t at = end_of(shape, start, member->offset);
            if (member->bit_count)
                add_bit_field(shape, at, member);
            else if (!member->is_virtual_base)
                add_part(shaping, member->type, at, depth + 1);
        }
    }
}

void object_shape_init(struct object_shape *shape, struct arena *arena, const struct type *type)
{
    uint64_t size = type_size(type);
    *shape =
        (struct object_shape){.size = size < MAX_JUDGED_BYTES ? (int64_t)size : MAX_JUDGED_BYTES};
    shape->bytes = xcalloc((size_t)shape->size + 1, sizeof *shape->bytes);
    add_part(&(struct shaping){shape, arena, .parts = 0}, type, 0, 0);
}

void object_shape_init_row(struct object_shape *shape, struct arena *arena,
                           const struct type *element)
{
    enum { JUDGED_BYTES = 32 };
    uint64_t count = JUDGED_BYTES / type_size(element) + 2;
    object_shape_init(shape, arena, type_array_of(arena, element, count));
    if (shape->groups.count)
        shape->groups.items->kind = GROUP_ROW;
}

void object_shape_fini(struct object_shape *shape)
{
    free(shape->bytes);
    vec_fini(&shape->groups);
}

struct judging {
    const struct object_shape *shape;
    const struct byte_use *use, *stores;
    bool *is_missing;
};

// An optimiser that knew the function's body would have dropped this store.
static bool is_surplus(const struct judging *judging, int64_t i)
{
    return judging->stores[i].written_bits & judging->shape->bytes[i].value_bits &&
           !judging->use[i].is_read && !judging->use[i].is_handed;
}

// An initialiser often clears a whole object and then sets some members. If the function reads what
// was cleared, that stays where the later stores were dropped.
static bool is_clearing_in_doubt(const struct judging *judging)
{
    bool is_needed = false;
    for (int64_t i = 0; i < judging->shape->size; i++) {
        if (is_surplus(judging, i) && !judging->stores[i].is_cleared)
            return false;
        is_needed |= judging->stores[i].is_cleared && judging->use[i].is_read;
    }
    return is_needed;
}

static bool is_group_filled(const struct judging *judging, const struct shape_group *group,
                            bool is_rest_filled)
{
    bool has_run = false, has_surplus = false, has_end = false, is_unbroken = true;
    for (int64_t i = group->start; i < group->end; i++) {
        has_run |= judging->use[i].starts_run || judging->stores[i].starts_run;
        has_surplus |= is_surplus(judging, i);
        is_unbroken &= !judging->is_missing[i];
        has_end |=
            is_unbroken && judging->stores[i].is_zero && judging->shape->bytes[i].is_optional;
    }
    if (group->kind == GROUP_UNION)
        return is_rest_filled && has_surplus;
    if (group->kind == GROUP_ROW && has_surplus && !judging->is_missing[0])
        return true;
    return has_run || (group->kind != GROUP_ARRAY && has_end);
}

// A container starts empty. If only one of its bounds has moved on, the other's store was dropped.
static bool is_half_empty(const struct judging *judging, const struct shape_group *group)
{
    bool has_cleared = false, has_set = false;
    for (int64_t i = group->start; i < group->end; i++) {
        struct byte_use stored = judging->stores[i];
        if (judging->shape->bytes[i].value_bits && stored.written_bits && !stored.is_handed) {
            has_cleared |= stored.is_cleared && is_surplus(judging, i);
            has_set |= !stored.is_cleared;
        }
    }
    return has_cleared && has_set;
}

struct filling object_shape_find_gaps(const struct object_shape *shape, const struct byte_use *use,
                                      const struct byte_use *stores, bool *is_missing)
{
    struct judging judging = {shape, use, stores, is_missing};
    bool doubts_clearing = is_clearing_in_doubt(&judging);
    bool is_rest_filled = true, is_used = false, is_stored = false, has_doubt = false;
    for (int64_t i = 0; i < shape->size; i++) {
        const struct shape_byte *byte = &shape->bytes[i];
        bool is_sure =
            use[i].is_handed || stores[i].is_handed || (use[i].is_read && !byte->is_near_bits);
        has_doubt |= doubts_clearing && !is_sure && stores[i].is_cleared && !use[i].is_read &&
                     byte->value_bits && !byte->is_constructed;
        is_missing[i] = !is_sure && byte->value_bits & ~stores[i].written_bits;
        is_rest_filled &= !is_missing[i] || byte->is_optional;
        is_used |= use[i].is_read || use[i].is_handed || use[i].written_bits;
        is_stored |= is_surplus(&judging, i);
    }
    // Something that leaves no instruction, such as an empty `asm`, made the caller store it all.
    if (!is_used && is_stored && is_rest_filled)
        memset(is_missing, false, (size_t)shape->size);
    vec_each (group, &shape->groups)
        if (group->kind == GROUP_BOUNDS)
            is_missing[group->start] |= is_half_empty(&judging, group);
        else if (is_group_filled(&judging, group, is_rest_filled))
            memset(is_missing + group->start, false, (size_t)(group->end - group->start));
    return (struct filling){memchr(is_missing, true, (size_t)shape->size), has_doubt};
}
