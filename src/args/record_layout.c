// The layout of a struct, a union or a class, with the members of its bases among its own.
#include "args/layout_builder.h"
#include "base/vec.h"
#include "event/style.h"
#include "types/rust.h"
#include "types/value.h"

#include <string.h>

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
        return &layout_unavailable;
    context.missing_bytes = 0;
    context.gaps = (struct gaps){0};
    return layout_build(builder, member->type, context);
}

// A base that is only declared is found by its name, and may be another unit's larger class.
static bool lies_within(const struct type *whole, const struct type_member *member, uint64_t offset)
{
    uint64_t size = member->bit_count ? (member->bit_offset + member->bit_count + 7U) / 8
                                      : type_size(member->type);
    return offset <= type_size(whole) && size <= type_size(whole) - offset;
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
            (bare->kind == TYPE_ARRAY && !bare->count) ||
            ((is_known || (member->name && type != flat->type)) &&
             !lies_within(flat->type, member, offset))) {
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
        return &layout_unavailable;
    if (rust_is_wide_pointer(type))
        context.follows = FOLLOW_NOTHING;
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
