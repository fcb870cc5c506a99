#include "args/layout.h"

#include "args/layout_builder.h"
#include "args/state.h"
#include "event/style.h"
#include "types/scalar_forms.h"

enum {
    WORD = 8,
    // The parts of fixed size. Strings and sequences take what they leave of an event.
    MAX_FIELD_BYTES = 2048,
    MAX_FIXED_BYTES = MAX_PAYLOAD_BYTES / 2,
    MAX_DESCRIBED_IN_IMAGE = 1 << 18, // each probe has a copy of its layouts
};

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
        layout_is_worth_following(type_strip(value->type), value->pointee->type) &&
        value_dereference(&values->arena, value, &target))
        value = &target;
    struct value plain = scalar_as_plain(&values->arena, value);
    value = &plain;
    struct field field = {value->name, role, &layout_unavailable, .place.kind = PLACE_NONE,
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
    field.is_guessed = value->is_guessed || value->gaps.has_doubt ||
                       (options.follows_pointers && value->target_gaps.has_doubt);
    field.is_checked = place_can_fail(&field.place);
    // In CTF the value of a checked field is one type, which must stay the address.
    if (field.is_checked && style_find_annotation(field.layout) &&
        field.layout->members->layout->kind == LAYOUT_ADDRESS)
        field.layout = field.layout->members->layout;
    return field;
}

struct field layout_slice_field(struct values *values, const char *name, const struct type *element,
                                const struct expr *start, const struct expr *count,
                                struct value_options options)
{
    struct arena *arena = &values->arena;
    struct field field = {name, FIELD_ARGUMENT, &layout_unavailable, .place.kind = PLACE_NONE};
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
