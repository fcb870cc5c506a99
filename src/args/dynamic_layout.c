// The layout of an object that may be of a derived class: see layout_class_member().
#include "args/layout_builder.h"
#include "base/vec.h"

#include <string.h>

enum { WORD = 8, HEAD_BYTES = 2, MAX_TYPE_NAME = 256 };

// See ALTERNATIVE_BASE.
static const struct layout *build_default(struct layout_builder *builder,
                                          const struct variant_alternative *other,
                                          const struct layout *base)
{
    static const struct layout address = {LAYOUT_ADDRESS, .size = WORD};
    struct arena *arena = builder->arena;
    struct layout name = {LAYOUT_STRING, WORD, .count = MAX_TYPE_NAME,
                          .address = dynamic_type_name(arena)};
    struct member members[3] = {{"name", .layout = layout_keep(builder, name, 0)},
                                {"vtable", .layout = &address}};
    uint32_t count = 2;
    if (other->address && !base->count) {
        struct layout message = {
            LAYOUT_STRING, WORD, .count = builder->max_string,
            .address = expr_load(arena, expr_offset(arena, other->address, WORD), WORD)};
        members[count++] =
            (struct member){EXCEPTION_MESSAGE, .layout = layout_keep(builder, message, 0)};
    }
    return layout_keep(
        builder,
        (struct layout){LAYOUT_STRUCT, WORD, .is_cut = base->is_cut, .count = count,
                        .members = arena_copy(arena, members, count, sizeof *members)},
        0);
}

static const char *own_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

// What `whole` has beyond the base, whose members keep their names.
static const struct layout *build_rest(struct layout_builder *builder,
                                       const struct variant_alternative *class,
                                       const struct layout *whole, const struct layout *base)
{
    scoped_vec vec(struct member) rest = {0};
    for (uint32_t i = 0; i < whole->count; i++) {
        struct member member = whole->members[i];
        bool is_of_base = false, is_taken = false;
        for (const struct member *own = base->members; own < base->members + base->count; own++) {
            const char *name = own_name(own->name); // one that repeats has a suffix
            is_of_base |= member.offset == own->offset + class->offset &&
                          member.bit_offset == own->bit_offset &&
                          strncmp(own_name(member.name), name, strlen(name)) == 0;
            is_taken |= strcmp(member.name, own->name) == 0;
        }
        if (is_taken)
            member.name = arena_format(builder->arena, "%s::%s", class->name, member.name);
        if (!is_of_base)
            vec_push(&rest, member);
    }
    struct layout layout = *whole;
    layout.members = arena_copy(builder->arena, rest.items, rest.count, sizeof *rest.items);
    layout.count = (uint32_t)rest.count;
    return layout_keep(builder, layout, 0);
}

// The agent copies an object in one piece.
static bool is_within_reach(const struct layout *layout)
{
    for (uint32_t i = 0; i < layout->count; i++)
        if ((uint64_t)layout->members[i].offset + layout->members[i].layout->size >
            MAX_PAYLOAD_BYTES)
            return false;
    return true;
}

// Describes the first `keyed` classes as far as there is room, and the default. Each starts from
// `budget`, of which it spends on the base as well.
static const struct layout *build_classes(struct layout_builder *builder,
                                          const struct variant *variant, size_t keyed,
                                          const struct layout *base, int64_t budget,
                                          struct layout_context context)
{
    struct member *members = arena_alloc(builder->arena, keyed + 1, sizeof *members);
    struct alternative *alternatives = arena_alloc(builder->arena, keyed + 1, sizeof *alternatives);
    int64_t least_left = builder->budget;
    size_t first_kept = builder->kept;
    uint32_t count = 0;
    for (size_t i = 0; i < keyed; i++) {
        const struct variant_alternative *one = &variant->alternatives[i];
        size_t kept = builder->kept;
        if (one->address && kept >= MAX_DESCRIBED_LAYOUTS)
            continue;
        builder->budget = budget;
        const struct layout *whole =
            one->address ? layout_build(builder, one->type, context) : base;
        if (whole->kind != LAYOUT_STRUCT || whole->style)
            continue;
        const struct layout *rest = build_rest(builder, one, whole, base);
        builder->kept = kept + layout_count_described(rest, true);
        if (!is_within_reach(rest))
            continue;
        least_left = builder->budget < least_left ? builder->budget : least_left;
        members[count] = (struct member){one->name, .layout = rest};
        alternatives[count++] =
            (struct alternative){one->key, false, rest->count ? one->address : NULL, one->showing};
    }
    const struct expr *selector = count ? variant->selector : expr_constant(builder->arena, 0);
    const struct variant_alternative *last = &variant->alternatives[variant->count - 1];
    members[count] = (struct member){last->name, .layout = build_default(builder, last, base)};
    alternatives[count++] = (struct alternative){.is_default = true, .showing = ALTERNATIVE_BASE};
    builder->budget = least_left;
    return layout_keep(builder,
                       (struct layout){LAYOUT_VARIANT, WORD, .count = count, .members = members,
                                       .alternatives = alternatives, .selector = selector},
                       HEAD_BYTES + (builder->kept - first_kept) / LAYOUTS_PER_BYTE);
}

const struct layout *layout_build_dynamic(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    const struct variant *variant = dynamic_classes(builder->dynamic_types, type);
    if (!variant)
        return layout_build(builder, type, context);
    size_t keyed = variant->count - 1;
    bool has_derived = keyed && variant->alternatives->showing != ALTERNATIVE_HELD;
    // Within a derived class, a tree of objects would be described once for each path through its
    // classes. The base's own class comes first, and costs nothing.
    if (keyed && ((has_derived && context.is_in_derived) || builder->is_frugal ||
                  context.missing_bytes || context.gaps.size))
        keyed = !variant->alternatives->address;

    int64_t budget = builder->budget;
    static const struct layout declared = {LAYOUT_STRUCT, WORD, .is_cut = true};
    const struct layout *base =
        type_is_complete(type) ? layout_build(builder, type, context) : &declared;
    if (base->kind != LAYOUT_STRUCT || base->style)
        return base;
    struct layout layout = *base;
    layout.is_cut = context.missing_bytes & value_byte_mask(0, WORD);
    if (layout.is_cut)
        return layout_keep(builder, layout, 0);
    context.is_in_derived |= has_derived;
    struct member *members = arena_alloc(builder->arena, ++layout.count, sizeof *members);
    for (uint32_t i = 0; i < base->count; i++)
        members[i] = base->members[i];
    members[base->count] = (struct member){
        "class", .layout = build_classes(builder, variant, keyed, base, budget, context)};
    layout.members = members;
    return layout_keep(builder, layout, 0);
}
