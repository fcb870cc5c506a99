// The lines of a catalog that describe event classes and the layouts of their fields.
#include "event/style.h"
#include "event/words.h"
#include "reader/catalog.h"
#include "reader/catalog_parser.h"

#include <string.h>

enum { MAX_DEPTH = 4 * MAX_LAYOUT_DEPTH, MAX_WEIGHT = 16 * MAX_PAYLOAD_BYTES };

// Layouts share their parts, so a few lines could describe a value that takes years to walk.
struct measured_layout {
    struct layout layout;
    uint64_t weight; // the steps of a walk over it, bar those that the size of a value bounds
    unsigned depth;
    bool is_empty; // its values take no bytes
};

// Takes the number of an earlier layout, and counts it `times` as a part of `whole`.
static const struct layout *next_part(struct catalog_parser *parser, struct measured_layout *whole,
                                      uint32_t times)
{
    size_t number = catalog_next_number(parser, parser->layouts.count);
    if (!number)
        return NULL;
    const struct measured_layout *part = parser->layouts.items[number - 1];
    if (whole->layout.kind == LAYOUT_SEQUENCE && !part->is_empty)
        times = 1;
    whole->weight += part->weight * (times ? times : 1);
    whole->is_empty &= part->is_empty || !times;
    if (whole->depth <= part->depth)
        whole->depth = part->depth + 1;
    parser->is_bad |= whole->weight > MAX_WEIGHT || whole->depth > MAX_DEPTH;
    return &part->layout;
}

static bool is_sound(const struct layout *layout)
{
    uint32_t size = layout->size;
    switch (layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
        return size && size <= 16 && !(size & (size - 1));
    case LAYOUT_ADDRESS:
        return size == 8;
    case LAYOUT_FLOAT:
        return size == 4 || size == 8;
    case LAYOUT_ARRAY:
    case LAYOUT_SEQUENCE:
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL:
        return layout->element != NULL;
    case LAYOUT_VARIANT:
        return layout->count <= MAX_ALTERNATIVES && !layout->element && !layout->is_cut;
    default:
        return true;
    }
}

static void parse_members(struct catalog_parser *parser, struct measured_layout *measured)
{
    uint32_t count = catalog_checked_count(parser, measured->layout.count);
    struct member *members = arena_alloc(&parser->registry->arena, count, sizeof *members);
    struct alternative *alternatives =
        measured->layout.kind == LAYOUT_VARIANT
            ? arena_alloc(&parser->registry->arena, count, sizeof *alternatives)
            : NULL;
    for (uint32_t i = 0; i < count; i++) {
        members[i].name = catalog_next_text(parser);
        members[i].layout = next_part(parser, measured, 1);
        parser->is_bad |= !members[i].layout;
        if (alternatives)
            alternatives[i].showing = catalog_next_choice(parser, alternative_showing_words);
    }
    measured->layout.alternatives = alternatives;
    measured->layout.members = members;
}

static void parse_enumerators(struct catalog_parser *parser, struct layout *layout)
{
    uint32_t count = catalog_checked_count(parser, layout->count);
    struct enumerator *all = arena_alloc(&parser->registry->arena, count, sizeof *all);
    for (uint32_t i = 0; i < count; i++) {
        all[i].name = catalog_next_text(parser);
        all[i].value = catalog_next_number(parser, UINT64_MAX);
    }
    layout->enumerators = all;
}

void catalog_add_layout(struct catalog_parser *parser)
{
    struct measured_layout *measured = arena_new(&parser->registry->arena, struct measured_layout);
    struct layout *layout = &measured->layout;
    layout->kind = catalog_next_choice(parser, layout_kind_words);
    layout->size = catalog_next_u32(parser);
    layout->is_signed = catalog_next_number(parser, 1);
    layout->is_char = catalog_next_number(parser, 1);
    layout->is_cut = catalog_next_number(parser, 1);
    layout->count = catalog_next_u32(parser);

    bool repeats = layout->kind == LAYOUT_ARRAY || layout->kind == LAYOUT_SEQUENCE;
    measured->weight = 1;
    measured->is_empty = layout->kind == LAYOUT_STRUCT || layout->kind == LAYOUT_ARRAY ||
                         (layout->kind == LAYOUT_CHARS && !layout->count);
    bool was_empty = measured->is_empty;
    layout->element = next_part(parser, measured, repeats ? layout->count : 1);
    if (!repeats)
        measured->is_empty = was_empty; // a stray element is not stored
    if (layout->kind == LAYOUT_STRUCT || layout->kind == LAYOUT_VARIANT)
        parse_members(parser, measured);
    else if (layout->kind == LAYOUT_ENUM)
        parse_enumerators(parser, layout);
    else if (layout->kind == LAYOUT_POINTER && parser->rest)
        layout->is_object = catalog_next_number(parser, 1);
    parser->is_bad |= !is_sound(layout);
    vec_push(&parser->layouts, measured);
}

void catalog_add_style(struct catalog_parser *parser)
{
    const struct style *style = style_find(catalog_next_word(parser));
    struct layout *layout = parser->layouts.count ? &(*vec_last(&parser->layouts))->layout : NULL;
    if (layout && style_fits(style, layout))
        layout->style = style;
}

void catalog_add_shown(struct catalog_parser *parser)
{
    size_t index = catalog_next_number(parser, MAX_SHOWN - 1);
    parser->shown[index] = (uint8_t)catalog_next_choice(parser, field_showing_words);
}

static const char *const *next_names(struct catalog_parser *parser, uint32_t *count)
{
    *count = catalog_checked_count(parser, catalog_next_u32(parser));
    const char **names = arena_alloc(&parser->registry->arena, *count, sizeof *names);
    for (uint32_t i = 0; i < *count; i++)
        names[i] = catalog_next_text(parser);
    return names;
}

void catalog_add_subject(struct catalog_parser *parser)
{
    struct subject *subject = arena_new(&parser->registry->arena, struct subject);
    subject->name = catalog_next_text(parser);
    subject->symbol = catalog_next_text_or_null(parser);
    subject->object = catalog_next_text_or_null(parser);
    subject->address = catalog_next_number(parser, UINT64_MAX);
    subject->is_entry_only = catalog_next_number(parser, 1);
    subject->aliases = next_names(parser, &subject->alias_count);
    subject->is_inlined = parser->rest && catalog_next_number(parser, 1);
    if (parser->rest)
        subject->folded_with = next_names(parser, &subject->folded_count);
    vec_push(&parser->subjects, subject);
}

void catalog_add_class(struct catalog_parser *parser)
{
    struct event_class *class = arena_new(&parser->registry->arena, struct event_class);
    uint32_t id = catalog_next_u32(parser);
    class->kind = catalog_next_choice(parser, event_kind_words);
    class->name = catalog_next_text(parser);
    size_t subject = catalog_next_number(parser, parser->subjects.count);
    class->field_count = catalog_checked_count(parser, catalog_next_u32(parser));

    struct field *fields =
        arena_alloc(&parser->registry->arena, class->field_count, sizeof *fields);
    struct measured_layout payload = {0};
    for (struct field *field = fields; field < fields + class->field_count; field++) {
        field->name = catalog_next_text(parser);
        field->role = catalog_next_choice(parser, field_role_words);
        field->layout = next_part(parser, &payload, 1);
        field->is_guessed = catalog_next_number(parser, 1);
        field->is_checked = catalog_next_number(parser, 1);
        field->shown = field - fields < MAX_SHOWN ? parser->shown[field - fields] : SHOWN_NAMED;
        parser->is_bad |= !field->layout;
    }
    memset(parser->shown, 0, sizeof parser->shown);
    parser->is_bad |= !subject || id != parser->catalog->classes.count;
    if (parser->is_bad)
        return;
    class->subject = parser->subjects.items[subject - 1];
    class->fields = fields;
    registry_declare(parser->registry, &parser->catalog->classes, class);
}
