// The layout of a pointer: an address, a string, or what it leads to.
#include "args/layout_builder.h"
#include "args/state.h"
#include "event/style.h"
#include "types/go.h"
#include "types/rust.h"

enum { WORD = 8 };

static const struct layout address = {.kind = LAYOUT_ADDRESS, .size = WORD};

// DWARF gives Rust's references and boxes as pointers.
static bool is_plain_pointer(const struct type *pointer)
{
    return pointer->kind == TYPE_POINTER && !rust_is_named(pointer, "&") && !rust_is_box(pointer);
}

// A byte that is no character mostly starts a buffer, and a wide character a string. Neither means
// much alone.
bool layout_is_worth_following(const struct type *pointer, const struct type *target)
{
    const struct type *bare = type_strip(target);
    bool is_buffer = bare->kind == TYPE_INTEGER && (bare->is_char || bare->size == 1) &&
                     is_plain_pointer(pointer);
    return !is_buffer && type_is_complete(target) && (bare->kind != TYPE_ARRAY || bare->count);
}

// A recursive enum says little without what its boxes hold. Each of them describes it once more,
// which must leave room for its own later variants.
bool layout_follows_owner(const struct layout_builder *builder, struct layout_context context)
{
    bool has_room = builder->kept < MAX_DESCRIBED_LAYOUTS / 4;
    if (context.follows != FOLLOW_CONTENTS)
        return context.follows == FOLLOW_ALL && (has_room || !context.is_in_rust_enum);
    return context.is_element ||
           (context.is_first_target && context.is_in_rust_enum && has_room && !builder->is_frugal);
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
    inner.is_first_target = context.follows == FOLLOW_ALL;
    layout.kind = LAYOUT_POINTER;
    layout.element =
        (context.has_static_target ? layout_build : layout_build_dynamic)(builder, target, inner);
    if (inner.gaps.size)
        return layout_keep(builder, layout, VARIABLE_BYTES);
    return layout_keep(builder, layout.element->kind == LAYOUT_UNAVAILABLE ? address : layout,
                       VARIABLE_BYTES);
}

const struct layout *layout_build_pointer(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context)
{
    if (context.follows != FOLLOW_NOTHING && type_is_text(type->target) && context.target_gaps.size)
        return &layout_unavailable;
    if (context.follows != FOLLOW_NOTHING && type->kind == TYPE_POINTER && !type->is_rust &&
        type_is_text(type->target))
        return layout_keep(builder,
                           (struct layout){LAYOUT_STRING, WORD, .count = builder->max_string},
                           VARIABLE_BYTES);
    // A list of objects says little without their classes, and so does a class that is declared.
    bool wants_class =
        context.follows == FOLLOW_ALL ? !type_is_complete(type->target) : context.is_element;
    const struct layout *annotated =
        wants_class ? layout_build_annotated(builder, type->target, context) : NULL;
    if (annotated)
        return annotated;
    // Go has no other way than a plain pointer to share an element.
    bool is_owner = rust_is_box(type) ||
                    (type->go_kind == GO_POINTER && context.containers == 1 && !builder->is_frugal);
    bool is_followed =
        is_owner ? layout_follows_owner(builder, context) : context.follows == FOLLOW_ALL;
    if (!is_followed || context.depth + 2 >= MAX_LAYOUT_DEPTH ||
        !layout_is_worth_following(type, type->target))
        return layout_keep(builder, address, WORD);
    struct known known;
    bool is_known = known_describe(builder->arena, type->target, &known);
    bool is_object = is_plain_pointer(type) && type_is_record(type->target) &&
                     !type_is_const(type->target) && (!is_known || known.kind >= KNOWN_WALKED) &&
                     !layout_find_variant(builder, type->target, context);
    struct layout layout = {.size = WORD, .is_object = is_object};
    layout.style = libc_is_opaque(type->target) ? style_find("handle") : NULL;
    if (is_known && known.kind == KNOWN_POINTER && type->kind == TYPE_REFERENCE)
        layout.style = style_find("reference");
    return layout_build_followed(builder, type->target, layout, context);
}
