// The layouts of the library types that are shown as what they hold (types/known.h).
#include "args/layout_builder.h"
#include "event/style.h"

enum { WORD = 8 };

// The style that the type asks for, if that suits what has become of it.
static const struct layout *with_style(struct layout_builder *builder, const struct known *known,
                                       const struct layout *layout)
{
    const struct style *style = style_find(known->style);
    if (!style_fits(style, layout))
        return layout;
    struct layout styled = *layout;
    styled.style = style;
    return layout_keep(builder, styled, 0);
}

// What is shown of a string, a container or a smart pointer that is not followed.
static const struct layout *build_unfollowed(struct layout_builder *builder,
                                             const struct type *type, const struct known *known,
                                             struct layout_context context)
{
    const struct expr *first = known->walk ? known->length : known->address;
    bool is_pointer = known->kind == KNOWN_POINTER && type_size(type) == WORD;
    if (!is_pointer && (!first || first->op != EXPR_SELF)) {
        context.follows = FOLLOW_NOTHING;
        return layout_build_record(builder, type, context);
    }
    const struct layout *pointer =
        layout_keep(builder, (struct layout){LAYOUT_ADDRESS, .size = WORD}, WORD);
    if (known->kind == KNOWN_POINTER)
        return pointer;
    struct member *members = arena_alloc(builder->arena, 2, sizeof *members);
    uint32_t count = 0;
    if (known->address)
        members[count++] = (struct member){"data", pointer, .offset = (uint32_t)first->value};
    if (known->length->op == EXPR_SELF)
        members[count++] = (struct member){
            "size", layout_keep(builder, (struct layout){LAYOUT_INTEGER, .size = WORD}, WORD),
            .offset = (uint32_t)known->length->value};
    return layout_keep(builder,
                       (struct layout){LAYOUT_STRUCT, (uint32_t)type_size(type), .count = count,
                                       .members = members},
                       0);
}

static const struct layout *build_wrapper(struct layout_builder *builder, const struct type *type,
                                          const struct known *known, struct layout_context context)
{
    const struct layout *inner = layout_build(builder, known->element, layout_inside(context, 0));
    if (inner->kind != LAYOUT_SEQUENCE && inner->kind != LAYOUT_STRUCT)
        return inner;
    struct layout whole = *inner;
    whole.size = (uint32_t)type_size(type);
    return layout_keep(builder, whole, 0);
}

static const struct layout *build_contents(struct layout_builder *builder, const struct type *type,
                                           const struct known *known, struct layout_context context)
{
    struct layout layout = {
        .size = (uint32_t)type_size(type), .address = known->address, .length = known->length};
    bool is_followed = context.follows != FOLLOW_NOTHING;
    if (known->kind == KNOWN_TEXT && is_followed) {
        layout.kind = LAYOUT_TEXT;
        layout.count = builder->max_string;
        return layout_keep(builder, layout, VARIABLE_BYTES);
    }
    if (known->kind == KNOWN_POINTER) {
        layout.length = NULL;
        is_followed &= layout_follows_owner(builder, context);
        if (is_followed && type_is_complete(known->element))
            return layout_build_followed(builder, known->element, layout, context);
        bool starts_with_address = known->address->op == EXPR_SELF && !known->address->value;
        const struct layout *annotated =
            is_followed && starts_with_address
                ? layout_build_annotated(builder, known->element, context)
                : NULL;
        return annotated ? annotated : build_unfollowed(builder, type, known, context);
    }
    // The bits of a bitset lie in the object itself.
    is_followed |= known->walk && known->length && known->length->op == EXPR_CONSTANT;
    bool is_wide_text = known->kind == KNOWN_SEQUENCE && known->style;
    if (!is_followed || (context.containers >= MAX_CONTAINER_NESTING && !is_wide_text))
        return build_unfollowed(builder, type, known, context);
    if (known->walk)
        layout =
            (struct layout){.size = layout.size, .listing = LISTING_WALKED, .walk = known->walk};
    layout.count = is_wide_text ? builder->max_string : 0;
    return layout_build_sequence(builder, known->element, known->is_map, layout, context);
}

// Constructors skip the padding of a walked container, and the end of a string's own buffer, which
// follows its address and length. Any other gap suggests that the elements were never stored.
static bool is_filled(const struct type *type, const struct known *known,
                      struct layout_context context)
{
    uint64_t size = type_size(type);
    // Links that lead back to the object's own address show that it is filled, as it is walked.
    if (known->walk && known->walk->exprs[WALK_END] && context.gaps.size)
        return true;
    for (size_t i = 0; known->walk && i < WALK_EXPR_COUNT; i++)
        if (!layout_can_read(known->walk->exprs[i], size, context))
            return false;
    if (known->walk && !known->walk->is_computed)
        return true;
    bool is_text = known->kind == KNOWN_TEXT || (known->kind == KNOWN_SEQUENCE && known->style);
    if (is_text && size >= 4UL * WORD && layout_can_read(known->address, 2UL * WORD, context) &&
        layout_can_read(known->length, 2UL * WORD, context))
        size = 2UL * WORD + 1;
    return !(context.missing_bytes & value_byte_mask(0, size)) &&
           !gaps_overlap(context.gaps, 0, size);
}

static const struct layout *build_plain(struct layout_builder *builder, const struct type *type,
                                        const struct known *known, struct layout_context context)
{
    struct layout optional = {LAYOUT_OPTIONAL, (uint32_t)type_size(type), .length = known->length};
    switch (known->kind) {
    case KNOWN_ARRAY:
        context.is_element = true;
        return layout_build_array(builder, known->element, known->length->value, context);
    case KNOWN_TUPLE:
        context.is_element |= known->style != NULL;
        return layout_build_record(builder, known->element, context);
    case KNOWN_WRAPPER:
        return build_wrapper(builder, type, known, context);
    case KNOWN_OPTIONAL:
        if (context.missing_bytes & value_byte_mask(known->length->value, 1))
            return &layout_unavailable;
        optional.element = layout_build(builder, known->element, layout_inside(context, 0));
        return layout_keep_holder(builder, optional, 1);
    default:
        return is_filled(type, known, context) ? build_contents(builder, type, known, context)
                                               : &layout_unavailable;
    }
}

const struct layout *layout_build_known(struct layout_builder *builder, const struct type *type,
                                        const struct known *known, struct layout_context context)
{
    return with_style(builder, known, build_plain(builder, type, known, context));
}
