// Pointers that are addresses to a script, with what they lead to beside them: STYLE_ANNOTATED.
#include "args/layout_builder.h"
#include "event/style.h"

enum { WORD = 8 };

static const struct layout *annotate(struct layout_builder *builder, const struct layout *plain,
                                     const struct layout *rich, size_t cost)
{
    struct member members[] = {{"plain", .layout = plain}, {"object", .layout = rich}};
    return layout_keep(
        builder,
        (struct layout){LAYOUT_STRUCT, plain->size, .count = 2, .style = style_find("annotated"),
                        .members = arena_copy(builder->arena, members, 2, sizeof *members)},
        cost);
}

const struct layout *layout_build_annotated(struct layout_builder *builder,
                                            const struct type *target,
                                            struct layout_context context)
{
    if (context.follows == FOLLOW_NOTHING || context.depth + 6 >= MAX_LAYOUT_DEPTH ||
        (context.has_static_target && !type_is_complete(target)) ||
        !dynamic_classes(builder->dynamic_types, target))
        return NULL;
    // Its address counts in a key.
    struct layout pointer = {.size = WORD, .count = 1, .style = style_find("by_address")};
    context.depth += !context.is_in_walked;
    const struct layout *rich = layout_build_followed(builder, target, pointer, context);
    if (context.is_in_walked || rich->kind != LAYOUT_POINTER)
        return rich;
    return annotate(builder, layout_keep(builder, (struct layout){LAYOUT_ADDRESS, .size = WORD}, 0),
                    rich, WORD);
}

const struct layout *layout_keep_holder(struct layout_builder *builder, struct layout holder,
                                        size_t cost)
{
    const struct layout *element = holder.element;
    if (!style_find_annotation(element) || element->members->layout->kind != LAYOUT_ADDRESS)
        return layout_keep(builder, holder, cost);
    struct layout rich = holder;
    holder.element = element->members[0].layout;
    rich.element = element->members[1].layout;
    return annotate(builder, layout_keep(builder, holder, 0), layout_keep(builder, rich, 0), cost);
}
