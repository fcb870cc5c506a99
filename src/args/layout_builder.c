// Picks the builder for each kind of type, and builds numbers, arrays and sequences.
#include "args/layout_builder.h"

#include "event/style.h"
#include "types/value.h"

#include <string.h>

enum { WORD = 8, MAX_ELEMENTS = 256 };

const struct layout layout_unavailable = {.kind = LAYOUT_UNAVAILABLE};

const struct layout *layout_keep(struct layout_builder *builder, struct layout layout, size_t cost)
{
    builder->budget -= (int64_t)cost;
    builder->kept++;
    return arena_copy(builder->arena, &layout, 1, sizeof layout);
}

struct layout_context layout_inside(struct layout_context context, uint64_t offset)
{
    context.depth++;
    context.missing_bytes = offset < MAX_PIECES_BYTES ? context.missing_bytes >> offset : 0;
    context.gaps = gaps_from(context.gaps, offset);
    context.missing_bytes |= gaps_mask(context.gaps);
    return context;
}

struct layout_context layout_behind_pointer(struct layout_context context)
{
    return (struct layout_context){FOLLOW_CONTENTS,
                                   context.depth + 1,
                                   .containers = context.containers,
                                   .is_in_walked = context.is_in_walked,
                                   .is_in_derived = context.is_in_derived,
                                   .gaps = context.target_gaps,
                                   .missing_bytes = gaps_mask(context.target_gaps)};
}

static bool misses_any(struct layout_context context, uint64_t size)
{
    return context.missing_bytes & value_byte_mask(0, size) || gaps_overlap(context.gaps, 0, size);
}

static const struct layout *build_number(struct layout_builder *builder, const struct type *type)
{
    struct layout layout = {.size = (uint32_t)type->size, .is_signed = type->is_signed};
    if (type->is_bit_precise)
        return &layout_unavailable;
    if (type->kind == TYPE_FLOAT) {
        if (type->format != FLOAT_EXTENDED &&
            (type->format != FLOAT_BINARY || (type->size != 4 && type->size != WORD)))
            return &layout_unavailable;
        layout.kind = type->format == FLOAT_EXTENDED ? LAYOUT_EXTENDED : LAYOUT_FLOAT;
    } else if (type->kind == TYPE_ENUM && type->count && type->size <= WORD) {
        layout.kind = LAYOUT_ENUM;
        layout.enumerators = type->enumerators;
        layout.count = (uint32_t)type->count;
    } else {
        layout.kind = type->kind == TYPE_BOOL ? LAYOUT_BOOL : LAYOUT_INTEGER;
        layout.is_char = type->is_char && type->size == 1 && strcmp(type->name, "char") == 0;
        layout.style = type->is_rust && type->is_char ? style_find("code_point") : NULL;
    }
    return layout_keep(builder, layout, layout_extent(&layout).least);
}

static const struct layout *wrap(struct layout_builder *builder, const char *name,
                                 const struct layout *inner, uint64_t offset, uint64_t size)
{
    struct member member = {.name = name, .layout = inner, .offset = (uint32_t)offset};
    return layout_keep(
        builder,
        (struct layout){LAYOUT_STRUCT, (uint32_t)size, .count = 1,
                        .members = arena_copy(builder->arena, &member, 1, sizeof member)},
        0);
}

// The layout of an element must be as large as the element, which is the stride.
static const struct layout *build_element(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    const struct layout *layout = layout_build(builder, type, context);
    if (layout->size == type_size(type))
        return layout;
    if (layout->kind == LAYOUT_UNAVAILABLE)
        return layout_keep(
            builder, (struct layout){LAYOUT_UNAVAILABLE, .size = (uint32_t)type_size(type)}, 1);
    return wrap(builder, "address", layout, 0, type_size(type));
}

static const struct layout *build_characters(struct layout_builder *builder, uint64_t count,
                                             struct layout_context context)
{
    if (misses_any(context, count))
        return &layout_unavailable;
    // A large array is in memory, and its text is mostly far shorter than it is.
    uint64_t most = count < builder->max_string ? count : builder->max_string;
    if (count > MAX_PIECES_BYTES && count > most && !context.is_in_union)
        return layout_keep(
            builder,
            (struct layout){LAYOUT_STRING, (uint32_t)count, .count = (uint32_t)most,
                            .address = expr_unary(builder->arena, EXPR_SELF_ADDRESS, NULL)},
            VARIABLE_BYTES);
    if ((int64_t)most > builder->budget)
        most = builder->budget > 0 ? (uint64_t)builder->budget : 1;
    return layout_keep(builder,
                       (struct layout){LAYOUT_CHARS, (uint32_t)count, .is_cut = most < count,
                                       .count = (uint32_t)most},
                       most);
}

const struct layout *layout_build_array(struct layout_builder *builder, const struct type *element,
                                        uint64_t count, struct layout_context context)
{
    uint64_t size = count * type_size(element);
    if (size > UINT32_MAX || misses_any(context, size))
        return &layout_unavailable;
    int64_t before = builder->budget;
    struct layout layout = {LAYOUT_ARRAY, (uint32_t)size,
                            .element = build_element(builder, element, layout_inside(context, 0))};
    int64_t each = before > builder->budget ? before - builder->budget : 1;
    uint64_t most = before > each ? (uint64_t)(before / each) : 1;
    most = most < MAX_ELEMENTS ? most : MAX_ELEMENTS;
    layout.count = (uint32_t)(count < most ? count : most);
    layout.is_cut = layout.count < count;
    builder->budget = before;
    return layout_keep_holder(builder, layout, (size_t)each * layout.count);
}

static const struct layout *build_complex(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    uint32_t size = (uint32_t)type_size(type->target);
    struct member members[] = {
        {"real", layout_build(builder, type->target, layout_inside(context, 0)), .offset = 0},
        {"imag", layout_build(builder, type->target, layout_inside(context, size)), .offset = size},
    };
    return layout_keep(
        builder,
        (struct layout){LAYOUT_STRUCT, 2 * size, .count = 2,
                        .members = arena_copy(builder->arena, members, 2, sizeof *members)},
        0);
}

const struct layout *layout_build_sequence(struct layout_builder *builder,
                                           const struct type *element, bool is_map,
                                           struct layout layout, struct layout_context context)
{
    context = layout_behind_pointer(context);
    context.containers++;
    context.is_element = true;
    context.is_in_walked |= layout.walk != NULL;
    layout.kind = LAYOUT_SEQUENCE;
    layout.count = layout.count ? layout.count : MAX_ELEMENTS;
    if (is_map) {
        struct layout entry = *layout_build_record(builder, element, context);
        entry.style = entry.kind == LAYOUT_STRUCT ? style_find("entry") : NULL;
        layout.element = layout_keep(builder, entry, 0);
    } else {
        layout.element = build_element(builder, element, context);
    }
    return layout_keep_holder(builder, layout, VARIABLE_BYTES);
}

static const struct layout *build_plain(struct layout_builder *builder, const struct type *type,
                                        struct layout_context context)
{
    type = type_strip(type);
    struct known known;
    const struct variant *variant;
    bool has_room = context.depth + 2 < MAX_LAYOUT_DEPTH;
    switch (type->kind) {
    case TYPE_STRUCT:
    case TYPE_UNION:
        if (has_room && (variant = layout_find_variant(builder, type, context)))
            return layout_build_variant(builder, type, variant, context);
        if (has_room && known_describe(builder->arena, type, &known))
            return layout_build_known(builder, type, &known, context);
        context.is_element = false;
        return layout_build_record(builder, type, context);
    case TYPE_ARRAY:
    case TYPE_VECTOR:
        if (type->kind == TYPE_ARRAY && type->count && type_strip(type->target)->is_char &&
            !type->is_rust && strcmp(type_strip(type->target)->name, "char") == 0)
            return build_characters(builder, type->count, context);
        return has_room && type->count
                   ? layout_build_array(builder, type->target, type->count, context)
                   : &layout_unavailable;
    case TYPE_COMPLEX:
        return has_room ? build_complex(builder, type, context) : &layout_unavailable;
    case TYPE_VOID:
        return type->is_rust
                   ? layout_keep(builder,
                                 (struct layout){LAYOUT_STRUCT, .style = style_find("numbered")}, 0)
                   : &layout_unavailable;
    case TYPE_UNKNOWN:
    case TYPE_FUNCTION:
        return &layout_unavailable;
    default:
        if (context.missing_bytes & value_byte_mask(0, type->size))
            return &layout_unavailable;
        return type_is_pointer(type) ? layout_build_pointer(builder, type, context)
                                     : build_number(builder, type);
    }
}

const struct layout *layout_build(struct layout_builder *builder, const struct type *type,
                                  struct layout_context context)
{
    const struct layout *plain = build_plain(builder, type, context);
    const struct style *style = style_find(type_strip(type)->style);
    if (!style_fits(style, plain))
        return plain;
    struct layout *styled = arena_copy(builder->arena, plain, 1, sizeof *plain);
    styled->style = style;
    return styled;
}
