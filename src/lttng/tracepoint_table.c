#include "lttng/tracepoint_table.h"

#include "event/style.h"
#include "sinks/catalog_writer.h"
#include "sinks/field_names.h"
#include "sinks/metadata.h"

#include <string.h>

enum {
    MOST_PLACES = 16,
    STEPS_PER_LIST = 96, // a list of large elements gets fewer places
    NAME_BYTES = 220,    // LTTng takes 255, and suffixes follow
};

struct flattening {
    struct tracepoint_builder *builder;
    struct field_names names;
    vec(struct tracepoint_step) steps;
    bool has_choices;
};

static tracepoint_ref put(struct tracepoint_builder *builder, const void *bytes, size_t size)
{
    struct strbuf *table = &builder->bytes;
    size_t padding = table->length ? -table->length % 8 : sizeof(struct tracepoint_table);
    memset(strbuf_extend(table, padding), 0, padding);
    size_t offset = table->length;
    if (size)
        strbuf_add_bytes(table, bytes, size);
    return (tracepoint_ref)offset;
}

static tracepoint_ref put_text(struct tracepoint_builder *builder, const char *text)
{
    return put(builder, text, strlen(text) + 1);
}

static const char *claim(struct flattening *flat, const char *name, const char *suffix)
{
    return field_names_claim(&flat->names,
                             arena_format(&flat->names.arena, "%.*s", NAME_BYTES, name), suffix);
}

static void add_field(struct flattening *flat, const char *name, struct tracepoint_step step)
{
    step.name = put_text(flat->builder, name);
    vec_push(&flat->steps, step);
}

static void add_part(struct flattening *flat, const char *name, const char *suffix,
                     struct tracepoint_step step)
{
    add_field(flat, claim(flat, name, suffix), step);
}

static const struct tracepoint_step state = {.kind = STEP_STATE, .size = 1};
static const struct tracepoint_step address = {.kind = STEP_INTEGER, .size = 8, .is_hex = true};

static struct tracepoint_step integer(uint32_t size, bool is_signed)
{
    return (struct tracepoint_step){
        .kind = STEP_INTEGER, .size = (uint8_t)size, .is_signed = is_signed};
}

static bool is_integer(const struct layout *layout)
{
    return layout->kind <= LAYOUT_ADDRESS && layout->size <= sizeof(uint64_t);
}

// A run of `element`; of characters without one.
static struct tracepoint_step integers(enum tracepoint_step_kind kind, const struct layout *element,
                                       uint32_t count)
{
    struct tracepoint_step step =
        integer(element ? element->size : 1, element && element->is_signed);
    step.kind = (uint8_t)kind;
    step.count = count;
    step.is_text = !element;
    step.is_hex = element && element->kind == LAYOUT_ADDRESS;
    return step;
}

static void add_enum(struct flattening *flat, const struct layout *layout, const char *name)
{
    scoped_free struct tracepoint_enumerator *all = xcalloc(layout->count, sizeof *all);
    uint32_t count = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        if (!metadata_can_name(layout, &layout->enumerators[i]))
            continue;
        scoped_free char *label = xstrndup(layout->enumerators[i].name, NAME_BYTES);
        all[count].value = layout->enumerators[i].value;
        all[count++].name = put_text(flat->builder, label);
    }
    struct tracepoint_step step = integers(count ? STEP_ENUM : STEP_INTEGER, layout, count);
    step.enumerators = count ? put(flat->builder, all, count * sizeof *all) : 0;
    add_field(flat, name, step);
}

static void add_value(struct flattening *flat, const struct layout *layout, const char *name);

static void add_if_ok(struct flattening *flat, const struct layout *layout, const char *name)
{
    size_t at = flat->steps.count;
    vec_push(&flat->steps, (struct tracepoint_step){.kind = STEP_IF_OK});
    add_value(flat, layout, name);
    flat->steps.items[at].span = (uint32_t)(flat->steps.count - at - 1);
    flat->has_choices = true;
}

static void add_element(struct flattening *flat, const struct layout *element, const char *name,
                        uint32_t index)
{
    add_value(flat, element, claim(flat, name, arena_format(&flat->names.arena, "_%u", index)));
}

static void add_places(struct flattening *flat, const struct layout *layout, const char *name)
{
    size_t at = flat->steps.count;
    vec_push(&flat->steps, (struct tracepoint_step){.kind = STEP_PLACES});
    add_element(flat, layout->element, name, 0);
    uint32_t span = (uint32_t)(flat->steps.count - at - 1), count = 1;
    for (; count < layout->count && count < MOST_PLACES && (count + 1) * span <= STEPS_PER_LIST;
         count++)
        add_element(flat, layout->element, name, count);
    flat->steps.items[at].span = span;
    flat->steps.items[at].count = flat->steps.items[at - 2].count = count;
    flat->has_choices = true;
}

static void add_list(struct flattening *flat, const struct layout *layout, const char *name)
{
    static const struct layout code_address = {.kind = LAYOUT_ADDRESS, .size = 8};
    static const struct layout byte = {.kind = LAYOUT_INTEGER, .size = 1};
    // A text with a style is binary, as a socket's address is, and must not end at a NUL.
    const struct layout *element = layout->kind == LAYOUT_SEQUENCE    ? layout->element
                                   : layout->kind == LAYOUT_BACKTRACE ? &code_address
                                   : layout->style                    ? &byte
                                                                      : NULL;
    add_part(flat, name, "_state", state);
    add_part(flat, name, "_length", (struct tracepoint_step){.kind = STEP_LENGTH, .size = 4});
    if (!element || is_integer(element))
        add_field(flat, name, integers(STEP_SEQUENCE, element, 0));
    else
        add_places(flat, layout, name);
}

static void add_members(struct flattening *flat, const struct layout *layout, const char *name)
{
    for (const struct member *member = layout->members; member < layout->members + layout->count;
         member++) {
        bool has_own_name = member != layout->members || !style_find_annotation(layout);
        add_value(flat, member->layout,
                  has_own_name
                      ? claim(flat, name, arena_format(&flat->names.arena, "_%s", member->name))
                      : name);
    }
}

static void add_variant(struct flattening *flat, const struct layout *layout, const char *name)
{
    struct arena *arena = &flat->names.arena;
    struct enumerator *labels = arena_alloc(arena, layout->count + 1, sizeof *labels);
    for (uint32_t i = 0; i < layout->count; i++)
        labels[i] = (struct enumerator){field_names_plain(arena, layout->members[i].name), i};
    labels[layout->count] = (struct enumerator){"none", NO_ALTERNATIVE};
    add_part(flat, name, "_state", state);
    add_enum(flat,
             &(struct layout){LAYOUT_ENUM, 1, .count = layout->count + 1, .enumerators = labels},
             claim(flat, name, "_index"));
    for (uint32_t i = 0; i < layout->count; i++) {
        size_t at = flat->steps.count;
        vec_push(&flat->steps, (struct tracepoint_step){.kind = STEP_IF_CHOSEN, .count = i});
        add_value(flat, layout->members[i].layout,
                  claim(flat, arena_format(arena, "%s_%s", name, labels[i].name), ""));
        flat->steps.items[at].span = (uint32_t)(flat->steps.count - at - 1);
    }
    flat->has_choices = true;
}

static void add_number(struct flattening *flat, const struct layout *layout, const char *name)
{
    if (layout->size > sizeof(uint64_t)) {
        add_part(flat, name, "_low", integer(8, false));
        add_part(flat, name, "_high", integer(8, layout->is_signed));
    } else if (layout->kind == LAYOUT_ENUM && layout->count) {
        add_enum(flat, layout, name);
    } else {
        add_field(flat, name, integers(STEP_INTEGER, layout, 0));
    }
}

// `name` has been claimed.
static void add_value(struct flattening *flat, const struct layout *layout, const char *name)
{
    switch (layout->kind) {
    case LAYOUT_FLOAT:
        add_field(flat, name, integers(STEP_FLOAT, layout, 0));
        break;
    case LAYOUT_EXTENDED:
        add_field(flat, name, (struct tracepoint_step){.kind = STEP_FLOAT, .size = 8});
        add_part(flat, name, "_significand", address);
        add_part(flat, name, "_exponent", integer(2, false));
        break;
    case LAYOUT_CHARS:
        if (layout->count)
            add_field(flat, name, integers(STEP_ARRAY, NULL, layout->count));
        break;
    case LAYOUT_STRUCT:
        add_members(flat, layout, name);
        break;
    case LAYOUT_ARRAY:
        if (layout->count && is_integer(layout->element))
            add_field(flat, name, integers(STEP_ARRAY, layout->element, layout->count));
        else
            for (uint32_t i = 0; i < layout->count; i++)
                add_element(flat, layout->element, name, i);
        break;
    case LAYOUT_STRING:
    case LAYOUT_PROCNAME:
        add_part(flat, name, "_state", state);
        add_field(flat, name, (struct tracepoint_step){.kind = STEP_STRING});
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
    case LAYOUT_BACKTRACE:
        add_list(flat, layout, name);
        break;
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL:
        add_part(flat, name, "_state", state);
        if (layout->kind == LAYOUT_POINTER)
            add_part(flat, name, "_address", address);
        add_if_ok(flat, layout->element, name);
        break;
    case LAYOUT_VARIANT:
        add_variant(flat, layout, name);
        break;
    case LAYOUT_UNAVAILABLE:
        add_field(flat, name, state);
        break;
    default:
        add_number(flat, layout, name);
    }
}

static void add_payload(struct flattening *flat, const struct event_class *class)
{
    const char **names = arena_alloc(&flat->names.arena, class->field_count, sizeof *names);
    for (uint32_t i = 0; i < class->field_count; i++)
        names[i] = claim(flat, class->fields[i].name, "");
    for (uint32_t i = 0; i < class->field_count; i++) {
        if (class->fields[i].is_checked) {
            add_part(flat, names[i], "_state", state);
            add_if_ok(flat, class->fields[i].layout, names[i]);
        } else {
            add_value(flat, class->fields[i].layout, names[i]);
        }
    }
    add_part(flat, "graft", "_frame", address);
    add_part(flat, "graft", "_call", integer(4, false));
    add_part(flat, "graft", "_vpid", integer(4, true));
    add_part(flat, "graft", "_vtid", integer(4, true));
}

// The session daemon writes it between quotes as it is. Spaces become `,` and line ends `;`.
static tracepoint_ref put_uri(struct tracepoint_builder *builder, const struct event_class *class)
{
    struct catalog_writer catalog = {0};
    catalog_writer_add_class(&catalog, 0, class);
    scoped_strbuf uri = {0};
    strbuf_add(&uri, TRACEPOINT_URI_SCHEME);
    for (const char *at = catalog.text.bytes; *at; at++) {
        if (strchr(",;\"\\", *at))
            strbuf_format(&uri, "%%%02x", *at);
        else
            strbuf_add_char(&uri, *at == ' ' ? ',' : *at == '\n' ? ';' : *at);
    }
    catalog_writer_fini(&catalog);
    return put_text(builder, uri.bytes);
}

void tracepoint_builder_add(struct tracepoint_builder *builder, uint32_t id,
                            const struct event_class *class)
{
    struct flattening flat = {.builder = builder};
    add_payload(&flat, class);
    struct tracepoint_row row = {
        .id = id, .step_count = (uint32_t)flat.steps.count, .is_verbatim = !flat.has_choices};
    row.name = put_text(builder, class->name);
    row.uri = put_uri(builder, class);
    row.steps = put(builder, flat.steps.items, flat.steps.count * sizeof *flat.steps.items);
    vec_push(&builder->rows, row);
    vec_fini(&flat.steps);
    field_names_fini(&flat.names);
}

const struct tracepoint_table *tracepoint_builder_finish(struct tracepoint_builder *builder)
{
    size_t count = builder->rows.count;
    tracepoint_ref rows = put(builder, builder->rows.items, count * sizeof(struct tracepoint_row));
    struct tracepoint_table *table = (struct tracepoint_table *)builder->bytes.bytes;
    *table = (struct tracepoint_table){(uint32_t)builder->bytes.length, (uint32_t)count, rows, 0};
    return table;
}

void tracepoint_builder_fini(struct tracepoint_builder *builder)
{
    strbuf_fini(&builder->bytes);
    vec_fini(&builder->rows);
}
