#include "shim/formats.h"

#include "arch/shim_code.h"
#include "args/layout.h"
#include "plan/request.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

// In a constructor `this` is no object yet.
static bool is_unmade(const struct field *field, const char *function)
{
    const char *last = strrchr(function, ':');
    if (!last || strcmp(field->name, "this") != 0)
        return false;
    size_t length = strcspn(++last, "<");
    for (const char *at = function;
         at < last && (at = memmem(at, (size_t)(last - at), last, length)); at++)
        if (at[length] == ':' || at[length] == '<')
            return true;
    return false;
}

// The value itself, or what it points to.
static struct formatter_mapping *find_mapping(struct shim *shim, const struct value *value,
                                              struct value *object)
{
    *object = *value;
    struct formatter_mapping *mapping = mappings_find(&shim->mappings, value->type);
    if (mapping || !type_is_pointer(value->type) || !value_dereference(&shim->arena, value, object))
        return mapping;
    return mappings_find(&shim->mappings, object->type);
}

static struct place place_of_word(struct arena *arena, const struct expr *word)
{
    struct piece piece = {word, 0, WORD};
    return (struct place){PLACE_PIECES, arena_copy(arena, &piece, 1, sizeof piece),
                          .piece_count = 1};
}

static struct formatted describe(struct arena *arena, const struct value *object)
{
    uint64_t size = type_size(object->type);
    const struct expr *address = value_address(arena, object);
    struct layout *layout = arena_new(arena, struct layout);
    *layout = address ? (struct layout){LAYOUT_ADDRESS, .size = WORD}
                      : (struct layout){LAYOUT_CHARS, (uint32_t)size, .count = (uint32_t)size};
    struct field field = {.layout = layout,
                          .place = address ? place_of_word(arena, address) : object->place,
                          .is_checked = true};
    struct event_class operand = {.fields = arena_copy(arena, &field, 1, sizeof field),
                                  .field_count = 1};
    return (struct formatted){.operand = arena_copy(arena, &operand, 1, sizeof operand),
                              .object_bytes = size && size <= UINT32_MAX ? (uint32_t)size : 1,
                              .is_by_address = address};
}

static void make_text(struct arena *arena, struct field *field, uint32_t index, uint32_t most)
{
    // Dividing by zero makes a value unavailable.
    const struct expr *address = expr_self(arena, 0, WORD);
    const struct expr *is_missing =
        expr_binary(arena, EXPR_EQUAL, address, expr_constant(arena, SHIM_TEXT_MISSING));
    struct layout layout = {LAYOUT_STRING, WORD, .count = most,
                            .address = expr_binary(arena, EXPR_DIVIDE, address,
                                                   expr_unary(arena, EXPR_NOT, is_missing))};
    field->layout = arena_copy(arena, &layout, 1, sizeof layout);
    field->place = place_of_word(arena, expr_register(arena, shim_code_text_register(index)));
    field->is_checked = false;
}

static uint32_t longest_text(const struct shim *shim, const struct probe *probe)
{
    uint32_t own = probe->selector ? probe->selector->settings.max_string : 0;
    uint32_t common = shim->request->common.max_string;
    return own ? own : common ? common : DEFAULT_MAX_STRING;
}

static const char *find_obstacle(const struct value *object, uint32_t count)
{
    if (object->is_guessed || object->place.kind == PLACE_NONE || object->missing_bytes ||
        gaps_overlap(object->gaps, 0, type_size(object->type)) ||
        (object->place.kind == PLACE_PIECES && !type_size(object->type)))
        return "where it is passed is not certain; give the function's declaration with --header";
    return count == SHIM_MAX_FORMATS ? "the event has too many formatted fields" : NULL;
}

static void apply(struct shim *shim, const struct probe *probe, struct shimmed_event *event)
{
    struct arena *arena = &shim->arena;
    struct event_class *class = arena_copy(arena, event->class, 1, sizeof *class);
    struct field *fields = arena_copy(arena, class->fields, class->field_count, sizeof *fields);
    struct formatted formats[SHIM_MAX_FORMATS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < class->field_count; i++) {
        struct value object;
        struct formatter_mapping *mapping =
            fields[i].source && !is_unmade(&fields[i], class->subject->name)
                ? find_mapping(shim, fields[i].source, &object)
                : NULL;
        const char *obstacle = mapping ? find_obstacle(&object, count) : NULL;
        if (obstacle)
            shim_note(shim, "%s:%zu: %s of %s is not formatted: %s", shim->options.types_path,
                      mapping->line, fields[i].name, class->subject->name, obstacle);
        if (!mapping || obstacle)
            continue;
        mapping->is_used = true;
        formats[count] = describe(arena, &object);
        formats[count].mapping = mapping;
        formats[count++].field_index = i;
    }
    if (!count)
        return;
    uint32_t most = longest_text(shim, probe);
    most = most < MAX_PAYLOAD_BYTES / count ? most : MAX_PAYLOAD_BYTES / count;
    for (uint32_t i = 0; i < count; i++) {
        formats[i].text_bytes = most;
        make_text(arena, &fields[formats[i].field_index], i, most);
    }
    class->fields = fields;
    event->class = class;
    event->formats = arena_copy(arena, formats, count, sizeof *formats);
    event->format_count = count;
}

void formats_apply(struct shim *shim)
{
    if (!shim->mappings.count) {
        if (shim->options.formatters_path)
            shim_note(shim, "%s is not compiled in, as no --types file maps a type to a formatter",
                      shim->options.formatters_path);
        return;
    }
    vec_each (function, &shim->functions) {
        apply(shim, (*function)->probe, &(*function)->entry);
        if ((*function)->exit.class)
            apply(shim, (*function)->probe, &(*function)->exit);
    }
    vec_each (mapping, &shim->mappings)
        if (!mapping->matched)
            shim_note(shim, "%s:%zu: unused mapping: no traced function takes or returns %s",
                      shim->options.types_path, mapping->line, mapping->type);
}
