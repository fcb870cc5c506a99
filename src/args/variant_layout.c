// The layout of a type that is one of several things (types/variant.h).
#include "args/layout_builder.h"

#include "types/go.h"

#include <limits.h>

enum {
    HEAD_BYTES = 2,
    MAX_DESCRIBED_IF_BRIEFER = 768, // by one variant that can do with fewer alternatives
};

static const struct layout no_data = {.kind = LAYOUT_STRUCT};
static const struct layout left_out = {.kind = LAYOUT_STRUCT, .is_cut = true};

bool layout_can_read(const struct expr *expr, uint64_t size, struct layout_context context)
{
    if (!expr)
        return true;
    if (expr->op == EXPR_SELF)
        return expr->value < size && expr->size <= size - expr->value &&
               !(context.missing_bytes & value_byte_mask(expr->value, expr->size)) &&
               !gaps_overlap(context.gaps, expr->value, expr->size);
    return layout_can_read(expr->a, size, context) && layout_can_read(expr->b, size, context) &&
           layout_can_read(expr->c, size, context);
}

// Go's interfaces always have room for a number or a text, such as an error's message, and a
// result that is reached through its address is still the result.
static bool is_never_left_out(struct layout_builder *builder, const struct type *type,
                              const struct type *held)
{
    struct known known;
    return type->go_kind == GO_BOX ||
           (type->go_kind == GO_INTERFACE &&
            ((held->go_kind && held->go_kind <= GO_FLOAT64) ||
             (known_describe(builder->arena, held, &known) && known.kind == KNOWN_TEXT)));
}

static const struct layout *build_held(struct layout_builder *builder, const struct type *type,
                                       const struct variant_alternative *alternative,
                                       struct layout_context context)
{
    uint64_t size = type_size(type);
    if (!alternative->type)
        return &no_data;
    bool is_limited = !is_never_left_out(builder, type, alternative->type);
    if (is_limited && builder->kept >= MAX_DESCRIBED_LAYOUTS)
        return &left_out;
    if (!alternative->address) {
        if (alternative->offset > size || type_size(alternative->type) > size - alternative->offset)
            return &layout_unavailable;
        return layout_build(builder, alternative->type,
                            layout_inside(context, alternative->offset));
    }
    if (context.follows == FOLLOW_NOTHING ||
        (is_limited && context.containers >= MAX_CONTAINER_NESTING))
        return &left_out;
    if (!layout_can_read(alternative->address, size, context))
        return &layout_unavailable;
    context.target_gaps = (struct gaps){0};
    struct layout_context behind = layout_behind_pointer(context);
    if (type->go_kind == GO_BOX) // the program has no pointer there
        behind.follows = context.follows;
    else
        behind.containers++;
    return layout_build(builder, alternative->type, behind);
}

static const struct variant *choose_form(const struct layout_builder *builder,
                                         const struct variant *variant,
                                         struct layout_context context)
{
    unsigned steps = builder->kept >= MAX_DESCRIBED_LAYOUTS / 2
                         ? UINT_MAX
                         : 0U + builder->is_frugal + (context.follows == FOLLOW_CONTENTS) +
                               (context.containers > 1);
    for (; steps && variant->brief; steps--)
        variant = variant->brief;
    return variant;
}

const struct layout *layout_build_variant(struct layout_builder *builder, const struct type *type,
                                          const struct variant *variant,
                                          struct layout_context context)
{
    variant = choose_form(builder, variant, context);
    uint64_t size = type_size(type);
    if (size > UINT32_MAX || !layout_can_read(variant->selector, size, context))
        return &layout_unavailable;
    const struct variant_alternative *only = variant->alternatives;
    if (variant->count == 1 && only->is_default && only->showing == ALTERNATIVE_HELD &&
        !only->address && type_size(only->type) == size)
        return layout_build(builder, only->type, layout_inside(context, 0));
    context.is_in_rust_enum |= type_strip(type)->is_rust && type_body(type)->variant;
    size_t count = variant->count < MAX_ALTERNATIVES ? variant->count : MAX_ALTERNATIVES;
    struct member *members = arena_alloc(builder->arena, count, sizeof *members);
    struct alternative *alternatives = arena_alloc(builder->arena, count, sizeof *alternatives);
    int64_t budget = builder->budget, least_left = budget;
    size_t kept = builder->kept;
    for (size_t i = 0; i < count; i++) {
        if (variant->brief && builder->kept - kept > MAX_DESCRIBED_IF_BRIEFER) {
            count = i;
            break;
        }
        const struct variant_alternative *one = &variant->alternatives[i];
        builder->budget = budget;
        const struct layout *held = build_held(builder, type, one, context);
        builder->kept++;
        least_left = builder->budget < least_left ? builder->budget : least_left;
        bool has_data = held != &no_data && held != &left_out && held->kind != LAYOUT_UNAVAILABLE;
        members[i] = (struct member){one->name, held, .offset = (uint32_t)one->offset};
        alternatives[i] = (struct alternative){one->key, one->is_default,
                                               has_data ? one->address : NULL, one->showing};
        // A default that is cut off from the last keys would stand for them too.
        if (one->is_default && count < variant->count) {
            members[i].layout = &layout_unavailable;
            alternatives[i] = (struct alternative){.is_default = true};
        }
    }
    builder->budget = least_left;
    return layout_keep(builder,
                       (struct layout){LAYOUT_VARIANT, (uint32_t)size, .count = (uint32_t)count,
                                       .members = members, .alternatives = alternatives,
                                       .selector = variant->selector},
                       HEAD_BYTES + (builder->kept - kept) / LAYOUTS_PER_BYTE);
}

const struct variant *layout_find_variant(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    const struct variant *variant = variant_of(builder->arena, type);
    if (variant || context.follows == FOLLOW_NOTHING)
        return variant;
    if (type_strip(type)->is_rust)
        return (context.follows == FOLLOW_ALL || context.is_element) && !builder->is_frugal
                   ? dynamic_rust_types(builder->dynamic_types, type)
                   : NULL;
    return dynamic_callees(builder->dynamic_types, type);
}

size_t layout_count_described(const struct layout *layout, bool is_in_variant)
{
    size_t count = is_in_variant;
    for (uint32_t i = 0; i < layout_member_count(layout); i++)
        count += layout_count_described(layout->members[i].layout,
                                        is_in_variant || layout->kind == LAYOUT_VARIANT);
    return count + (layout->element ? layout_count_described(layout->element, is_in_variant) : 0);
}
