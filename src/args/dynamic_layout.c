// The layout of an object that may be of a derived class (types/dynamic.h).
#include "args/layout_builder.h"
#include "base/vec.h"

#include <string.h>

enum { WORD = 8, HEAD_BYTES = 2, MAX_TYPE_NAME = 256 };

struct member_list {
    VEC_OF(struct member);
};

static const struct layout *with_members(struct layout_builder *builder, struct layout layout,
                                         const struct member_list *members)
{
    layout.members =
        arena_copy(builder->arena, members->items, members->count, sizeof(struct member));
    layout.count = (uint32_t)members->count;
    return layout_keep(builder, layout, 0);
}

// See ALTERNATIVE_BASE. The pointer to the std::type_info is just before where the object's own
// points, and the name is that one's second word.
static const struct layout *build_default(struct layout_builder *builder, const struct layout *base)
{
    static const struct layout address = {LAYOUT_ADDRESS, .size = WORD};
    struct arena *arena = builder->arena;
    const struct expr *type_info =
        expr_load(arena, expr_offset(arena, expr_self(arena, 0, WORD), -WORD), WORD);
    struct layout name = {LAYOUT_STRING, WORD, .count = MAX_TYPE_NAME,
                          .address = expr_load(arena, expr_offset(arena, type_info, WORD), WORD)};
    scoped_vec struct member_list members = {0};
    vec_push(&members, (struct member){"(type)", .layout = layout_keep(builder, name, 0)});
    vec_push(&members, (struct member){"(vtable)", .layout = &address});
    for (uint32_t i = 0; i < base->count; i++)
        vec_push(&members, base->members[i]);
    return with_members(builder, *base, &members);
}

static const char *own_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

// Whatever the class, a member of the base is there, and has the same name.
static const struct layout *keep_base_members(struct layout_builder *builder,
                                              const struct variant_alternative *class,
                                              const struct layout *whole, const struct layout *base)
{
    scoped_vec struct member_list members = {0};
    for (uint32_t i = 0; i < whole->count; i++)
        vec_push(&members, whole->members[i]);
    for (uint32_t i = 0; i < base->count; i++) {
        struct member wanted = base->members[i];
        wanted.offset += (uint32_t) class->offset;
        struct member *same = NULL, *namesake = NULL;
        vec_each (member, &members) {
            if (member->offset == wanted.offset && member->bit_offset == wanted.bit_offset &&
                strncmp(own_name(member->name), own_name(wanted.name),
                        strlen(own_name(wanted.name))) == 0)
                same = member;
            else if (strcmp(member->name, wanted.name) == 0)
                namesake = member;
        }
        if (namesake)
            namesake->name = arena_format(builder->arena, "%s::%s", class->name, namesake->name);
        if (same)
            same->name = wanted.name;
        else
            vec_push(&members, wanted);
    }
    return with_members(builder, *whole, &members);
}

const struct layout *layout_build_dynamic(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    const struct variant *variant = dynamic_classes(builder->dynamic_types, type);
    if (!variant)
        return layout_build(builder, type, context);
    size_t keyed = variant->count - 1, kept = builder->kept;
    bool has_derived = keyed && variant->alternatives->showing != ALTERNATIVE_HELD;
    // Else a tree of objects would be described once for each path through its classes.
    if (has_derived && context.is_in_derived)
        keyed = 0;
    if ((builder->is_frugal || context.missing_bytes || context.gaps.size) && keyed)
        keyed = !variant->alternatives->address;
    context.is_in_derived |= has_derived;

    int64_t budget = builder->budget;
    const struct layout *base = layout_build(builder, type, context);
    if (base->kind != LAYOUT_STRUCT || base->style)
        return base;
    if (context.missing_bytes & value_byte_mask(0, WORD)) {
        struct layout part = *base;
        part.is_cut = true;
        return layout_keep(builder, part, 0);
    }
    int64_t least_left = builder->budget;
    struct member *members = arena_alloc(builder->arena, keyed + 1, sizeof *members);
    struct alternative *alternatives = arena_alloc(builder->arena, keyed + 1, sizeof *alternatives);
    uint32_t count = 0;
    for (const struct variant_alternative *class = variant->alternatives;
         class < variant->alternatives + keyed; class ++) {
        if (class->address && builder->kept >= MAX_DESCRIBED_LAYOUTS)
            continue;
        builder->budget = budget;
        const struct layout *whole =
            class->address ? layout_build(builder, class->type, context) : base;
        if (whole->kind != LAYOUT_STRUCT)
            continue;
        least_left = builder->budget < least_left ? builder->budget : least_left;
        members[count] = (struct member){
            class->name,
            .layout = class->address ? keep_base_members(builder, class, whole, base) : base};
        alternatives[count++] =
            (struct alternative){class->key, false, class->address, class->showing};
    }
    const struct expr *selector = count ? variant->selector : expr_constant(builder->arena, 0);
    members[count] = (struct member){variant->alternatives[variant->count - 1].name,
                                     .layout = build_default(builder, base)};
    alternatives[count++] = (struct alternative){.is_default = true, .showing = ALTERNATIVE_BASE};
    builder->budget = least_left;
    return layout_keep(builder,
                       (struct layout){LAYOUT_VARIANT, base->size, .count = count,
                                       .members = members, .alternatives = alternatives,
                                       .selector = selector},
                       HEAD_BYTES + (builder->kept - kept) / LAYOUTS_PER_BYTE);
}
