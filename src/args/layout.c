#include "args/layout.h"

#include "args/layout_builder.h"
#include "args/state.h"
#include "event/style.h"
#include "types/known.h"
#include "types/rust.h"
#include "types/scalar_forms.h"

#include <string.h>

enum {
    WORD = 8,
    MAX_ELEMENTS = 256,
    // The parts of fixed size. Strings and sequences take what they leave of an event.
    MAX_FIELD_BYTES = 2048,
    MAX_FIXED_BYTES = MAX_PAYLOAD_BYTES / 2,
    MAX_DESCRIBED_IN_IMAGE = 1 << 18, // each probe has a copy of its layouts
};

static const struct layout unavailable = {.kind = LAYOUT_UNAVAILABLE};
static const struct layout address = {.kind = LAYOUT_ADDRESS, .size = WORD};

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
        return &unavailable;
    if (type->kind == TYPE_FLOAT) {
        if (type->format != FLOAT_EXTENDED &&
            (type->format != FLOAT_BINARY || (type->size != 4 && type->size != WORD)))
            return &unavailable;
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

// DWARF gives Rust's references and boxes as pointers.
static bool is_plain_pointer(const struct type *pointer)
{
    return pointer->kind == TYPE_POINTER && !rust_is_named(pointer, "&") && !rust_is_box(pointer);
}

// A byte that is no character mostly starts a buffer, and a wide character a string. Neither means
// much alone.
static bool is_worth_following(const struct type *pointer, const struct type *target)
{
    const struct type *bare = type_strip(target);
    bool is_buffer = bare->kind == TYPE_INTEGER && (bare->is_char || bare->size == 1) &&
                     is_plain_pointer(pointer);
    return !is_buffer && type_is_complete(target) && (bare->kind != TYPE_ARRAY || bare->count);
}

const struct layout *layout_build_followed(struct layout_builder *builder,
                                           const struct type *target, struct layout layout,
                                           struct layout_context context)
{
    // A reference to a smart pointer stands for that pointer.
    struct known known;
    struct layout_context inner = layout_behind_pointer(context);
    if (known_describe(builder->arena, target, &known) && known.kind == KNOWN_POINTER &&
        !layout.address)
        inner.follows = FOLLOW_ALL;
    if (context.follows == FOLLOW_ALL && !context.depth && rust_is_owner(target))
        inner.follows = FOLLOW_ALL;
    layout.kind = LAYOUT_POINTER;
    layout.element =
        (context.has_static_target ? layout_build : layout_build_dynamic)(builder, target, inner);
    if (inner.gaps.size)
        return layout_keep(builder, layout, VARIABLE_BYTES);
    return layout_keep(builder, layout.element->kind == LAYOUT_UNAVAILABLE ? address : layout,
                       VARIABLE_BYTES);
}

static const struct layout *build_pointer(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    if (context.follows != FOLLOW_NOTHING && type_is_text(type->target) && context.target_gaps.size)
        return &unavailable;
    if (context.follows != FOLLOW_NOTHING && type->kind == TYPE_POINTER && !type->is_rust &&
        type_is_text(type->target))
        return layout_keep(builder,
                           (struct layout){LAYOUT_STRING, WORD, .count = builder->max_string},
                           VARIABLE_BYTES);
    // A list of objects says little without their classes. Its addresses count in a key.
    if (context.follows == FOLLOW_CONTENTS && context.is_element &&
        context.depth + 4 < MAX_LAYOUT_DEPTH &&
        dynamic_classes(builder->dynamic_types, type->target))
        return layout_build_followed(
            builder, type->target,
            (struct layout){.size = WORD, .count = 1, .style = style_find("by_address")}, context);
    bool is_followed = context.follows == FOLLOW_ALL || (context.follows == FOLLOW_CONTENTS &&
                                                         context.is_element && rust_is_box(type));
    if (!is_followed || context.depth + 2 >= MAX_LAYOUT_DEPTH ||
        !is_worth_following(type, type->target))
        return layout_keep(builder, address, WORD);
    struct known known;
    bool is_object =
        is_plain_pointer(type) && type_is_record(type->target) && !type_is_const(type->target) &&
        (!known_describe(builder->arena, type->target, &known) || known.kind >= KNOWN_WALKED) &&
        !layout_find_variant(builder, type->target, context);
    struct layout layout = {.size = WORD, .is_object = is_object};
    layout.style = libc_is_opaque(type->target) ? style_find("handle") : NULL;
    return layout_build_followed(builder, type->target, layout, context);
}

static const struct layout *build_characters(struct layout_builder *builder, uint64_t count,
                                             struct layout_context context)
{
    if (misses_any(context, count))
        return &unavailable;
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
        return &unavailable;
    int64_t before = builder->budget;
    struct layout layout = {LAYOUT_ARRAY, (uint32_t)size,
                            .element = build_element(builder, element, layout_inside(context, 0))};
    int64_t each = before > builder->budget ? before - builder->budget : 1;
    uint64_t most = before > each ? (uint64_t)(before / each) : 1;
    most = most < MAX_ELEMENTS ? most : MAX_ELEMENTS;
    layout.count = (uint32_t)(count < most ? count : most);
    layout.is_cut = layout.count < count;
    builder->budget = before;
    return layout_keep(builder, layout, (size_t)each * layout.count);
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

struct value_flattening {
    const struct type *type;
    vec(struct member) members;
    bool is_cut;
};

static bool has_member(const struct value_flattening *flat, const char *name)
{
    vec_each (member, &flat->members)
        if (strcmp(member->name, name) == 0)
            return true;
    return false;
}

// A member that another one hides gets the name of its class in front.
static const char *unique_name(struct layout_builder *builder, const struct value_flattening *flat,
                               const struct type *owner, const struct type_member *member,
                               uint64_t offset)
{
    struct type_member visible;
    const char *name = member->name, *class = type_strip(owner)->name;
    if (owner != flat->type && class && type_find_member(flat->type, name, &visible) &&
        (visible.offset != offset || visible.bit_offset != member->bit_offset))
        name = arena_format(builder->arena, "%s::%s", class, name);
    while (has_member(flat, name))
        name = arena_format(builder->arena, "%s_", name);
    return name;
}

static const struct layout *build_member(struct layout_builder *builder,
                                         const struct type_member *member,
                                         struct layout_context context)
{
    if (!member->bit_count)
        return layout_build(builder, member->type, context);
    uint64_t bytes = value_byte_mask(0, (member->bit_offset + member->bit_count + 7U) / 8);
    if (context.missing_bytes & bytes || member->bit_count > 64 || type_is_record(member->type))
        return &unavailable;
    context.missing_bytes = 0;
    context.gaps = (struct gaps){0};
    return layout_build(builder, member->type, context);
}

static void flatten(struct layout_builder *builder, const struct type *type, uint64_t start,
                    struct layout_context context, struct value_flattening *flat)
{
    const struct type_body *body = type_body(type);
    flat->is_cut |= !body->is_complete || body->is_opaque;
    if (type_strip(type)->kind == TYPE_UNION) {
        context.follows = FOLLOW_NOTHING;
        context.is_in_union = true;
    }
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *member = &body->members[i];
        const struct type *bare = type_strip(member->type);
        uint64_t offset = start + member->offset;
        struct known known;
        bool is_known = member->is_base && !member->is_virtual_base &&
                        known_describe(builder->arena, bare, &known) &&
                        (known.kind != KNOWN_TUPLE || known.style);
        if (member->is_artificial || (!member->name && !type_is_record(bare)))
            continue;
        if (member->is_virtual_base || builder->budget <= 0 ||
            (bare->kind == TYPE_ARRAY && !bare->count)) {
            flat->is_cut = true;
        } else if (member->name || is_known) {
            struct member done = {is_known ? "base"
                                           : unique_name(builder, flat, type, member, offset),
                                  build_member(builder, member, layout_inside(context, offset)),
                                  (uint32_t)offset, member->bit_offset, member->bit_count};
            if (done.layout->kind == LAYOUT_UNAVAILABLE)
                done.bit_offset = done.bit_count = 0;
            builder->budget--; // even an empty member costs its description
            vec_push(&flat->members, done);
        } else {
            flatten(builder, member->type, offset, context, flat);
        }
    }
}

const struct layout *layout_build_record(struct layout_builder *builder, const struct type *type,
                                         struct layout_context context)
{
    if (!type_is_complete(type) || type_body(type)->is_opaque)
        return &unavailable;
    struct value_flattening flat = {.type = type, .is_cut = context.depth + 2 >= MAX_LAYOUT_DEPTH};
    if (!flat.is_cut)
        flatten(builder, type, 0, context, &flat);
    struct layout layout = {LAYOUT_STRUCT, (uint32_t)type_size(type), .is_cut = flat.is_cut,
                            .count = (uint32_t)flat.members.count,
                            .members = arena_copy(builder->arena, flat.members.items,
                                                  flat.members.count, sizeof(struct member))};
    layout.style = rust_is_tuple(type) ? style_find("numbered") : NULL;
    vec_fini(&flat.members);
    return layout_keep(builder, layout, 0);
}

const struct layout *layout_build_sequence(struct layout_builder *builder,
                                           const struct type *element, bool is_map,
                                           struct layout layout, struct layout_context context)
{
    context = layout_behind_pointer(context);
    context.containers++;
    context.is_element = true;
    layout.kind = LAYOUT_SEQUENCE;
    layout.count = layout.count ? layout.count : MAX_ELEMENTS;
    if (is_map) {
        struct layout entry = *layout_build_record(builder, element, context);
        entry.style = entry.kind == LAYOUT_STRUCT ? style_find("entry") : NULL;
        layout.element = layout_keep(builder, entry, 0);
    } else {
        layout.element = build_element(builder, element, context);
    }
    return layout_keep(builder, layout, VARIABLE_BYTES);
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
                   : &unavailable;
    case TYPE_COMPLEX:
        return has_room ? build_complex(builder, type, context) : &unavailable;
    case TYPE_VOID:
        return type->is_rust
                   ? layout_keep(builder,
                                 (struct layout){LAYOUT_STRUCT, .style = style_find("numbered")}, 0)
                   : &unavailable;
    case TYPE_UNKNOWN:
    case TYPE_FUNCTION:
        return &unavailable;
    default:
        if (context.missing_bytes & value_byte_mask(0, type->size))
            return &unavailable;
        return type_is_pointer(type) ? build_pointer(builder, type, context)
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

static struct layout_builder builder_for(struct values *values, struct value_options options,
                                         uint32_t siblings)
{
    int64_t share = MAX_FIXED_BYTES / ((int64_t)siblings + 1);
    return (struct layout_builder){&values->arena, options.max_string,
                                   .budget = share < MAX_FIELD_BYTES ? share : MAX_FIELD_BYTES,
                                   .dynamic_types = &values->dynamic_types,
                                   .is_frugal = values->described_count > MAX_DESCRIBED_IN_IMAGE};
}

static const struct layout *layout_of(struct values *values, const struct value *value,
                                      struct value_options options)
{
    struct layout_builder builder = builder_for(values, options, value->sibling_count);
    uint64_t key[] = {(uintptr_t)type_strip(value->type), value->missing_bytes,
                      (uintptr_t)value->gaps.is_missing,  (uintptr_t)value->target_gaps.is_missing,
                      (uint64_t)builder.budget,           options.max_string,
                      options.follows_pointers,           builder.is_frugal,
                      value->has_static_target,           value->may_be_derived};
    const struct layout *layout = map_get_bytes(&values->layouts, key, sizeof key);
    if (!layout) {
        struct layout_context context = {
            options.follows_pointers ? FOLLOW_ALL : FOLLOW_NOTHING,
            .missing_bytes = value->missing_bytes | gaps_mask(value->gaps), .gaps = value->gaps,
            .target_gaps = value->target_gaps, .has_static_target = value->has_static_target};
        layout = (value->may_be_derived && options.follows_pointers
                      ? layout_build_dynamic
                      : layout_build)(&builder, value->type, context);
        map_put_bytes(&values->layouts, key, sizeof key, (void *)layout);
    }
    values->described_count += layout_count_described(layout, false);
    return layout;
}

const struct layout *layout_of_type(struct values *values, const struct type *type,
                                    struct value_options options)
{
    return layout_of(values, &(struct value){.type = type}, options);
}

struct field layout_field(struct values *values, const struct value *value, enum field_role role,
                          struct value_options options)
{
    struct value target;
    if (value->pointee && options.follows_pointers &&
        is_worth_following(type_strip(value->type), value->pointee->type) &&
        value_dereference(&values->arena, value, &target))
        value = &target;
    struct value plain = scalar_as_plain(&values->arena, value);
    value = &plain;
    struct field field = {value->name, role, &unavailable, .place.kind = PLACE_NONE,
                          .source = arena_copy(&values->arena, value, 1, sizeof *value)};
    if (value->place.kind != PLACE_NONE)
        field.layout = layout_of(values, value, options);
    if (field.layout->kind == LAYOUT_UNAVAILABLE)
        return field;
    field.place = value->place;
    if (field.layout->size < type_size(value->type))
        field.place = value_part(&values->arena, value, 0, type_builtin("size_t")).place;
    // Where the signature is in doubt, the stack may end before the value.
    if (field.place.kind == PLACE_STACK && value->is_guessed)
        field.place.kind = PLACE_MEMORY;
    field.is_guessed = value->is_guessed;
    field.is_checked = place_can_fail(&field.place);
    return field;
}

struct field layout_slice_field(struct values *values, const char *name, const struct type *element,
                                const struct expr *start, const struct expr *count,
                                struct value_options options)
{
    struct arena *arena = &values->arena;
    struct field field = {name, FIELD_ARGUMENT, &unavailable, .place.kind = PLACE_NONE};
    const struct type *bare = type_strip(element);
    bool is_text = bare->kind == TYPE_VOID || (bare->kind == TYPE_INTEGER && bare->size == 1);
    if (!start || !count || (!is_text && !type_size(bare)))
        return field;

    const struct expr *zero = expr_constant(arena, 0), *given = expr_self(arena, WORD, WORD);
    struct layout layout = {
        LAYOUT_TEXT, 2 * WORD, .count = is_text ? options.max_string : 0,
        .length =
            expr_new(arena, (struct expr){.op = EXPR_SELECT,
                                          .a = expr_binary(arena, EXPR_LESS_SIGNED, given, zero),
                                          .b = zero,
                                          .c = given})};
    struct layout_builder builder = builder_for(values, options, 0);
    field.layout = is_text ? layout_keep(&builder, layout, 0)
                           : layout_build_sequence(&builder, element, false, layout,
                                                   (struct layout_context){0});
    struct piece pieces[] = {{start, 0, WORD}, {count, WORD, WORD}};
    field.place = (struct place){.kind = PLACE_PIECES,
                                 .pieces = arena_copy(arena, pieces, 2, sizeof *pieces),
                                 .piece_count = 2};
    field.is_checked = place_can_fail(&field.place);
    return field;
}
