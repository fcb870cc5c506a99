#include "reader/babeltrace.h"
#include "reader/catalog.h"
#include "reader/payload.h"

#include <string.h>

enum { MOST_ELEMENTS = 1 << 16 };

static bool is_a(const bt_field *field, bt_field_class_type type)
{
    return field && bt_field_class_type_is(bt(field_get_class_type)(field), type);
}

static uint64_t integer_of(const bt_field *field)
{
    if (is_a(field, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
        return (uint64_t)bt(field_integer_signed_get_value)(field);
    return is_a(field, BT_FIELD_CLASS_TYPE_INTEGER) ? bt(field_integer_unsigned_get_value)(field)
                                                    : 0;
}

static double real_of(const bt_field *field)
{
    if (is_a(field, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL))
        return bt(field_real_single_precision_get_value)(field);
    return is_a(field, BT_FIELD_CLASS_TYPE_REAL) ? bt(field_real_double_precision_get_value)(field)
                                                 : 0;
}

static const char *text_of(const bt_field *field)
{
    return is_a(field, BT_FIELD_CLASS_TYPE_STRING) ? bt(field_string_get_value)(field) : "";
}

static uint32_t length_of(const bt_field *field)
{
    uint64_t length =
        is_a(field, BT_FIELD_CLASS_TYPE_ARRAY) ? bt(field_array_get_length)(field) : 0;
    return length < MOST_ELEMENTS ? (uint32_t)length : MOST_ELEMENTS;
}

static const bt_field *element_of(const bt_field *field, uint32_t index)
{
    return index < length_of(field)
               ? bt(field_array_borrow_element_field_by_index_const)(field, index)
               : NULL;
}

static uint64_t member_count(const bt_field_class *class)
{
    return class ? bt(field_class_structure_get_member_count)(class) : 0;
}

static const bt_field *member_of(const bt_field *field, uint64_t index)
{
    return bt(field_structure_borrow_member_field_by_index_const)(field, index);
}

static void put_integer(struct strbuf *payload, uint64_t value, size_t size)
{
    strbuf_add_bytes(payload, &value, size);
}

static void put_real(struct strbuf *payload, double value, size_t size)
{
    strbuf_add_bytes(payload, size == sizeof(float) ? (void *)&(float){(float)value} : &value,
                     size);
}

static void put_string(struct strbuf *payload, const char *text)
{
    strbuf_add_bytes(payload, text, strlen(text) + 1);
}

// Undoes the flattening of values that lttng/tracepoint_table.c describes.
struct unflattening {
    const bt_field *fields;
    uint64_t next;
    struct strbuf *payload;
};

static void skip_steps(struct unflattening *walk, const struct tracepoint_step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        walk->next += steps[i].kind < STEP_IF_OK;
}

// Babeltrace ends a text at its first NUL. The state and the length have just been put.
static void put_list(struct strbuf *payload, const struct tracepoint_step *step,
                     const bt_field *field, uint32_t length)
{
    uint32_t known = step->is_text ? (uint32_t)strnlen(text_of(field), length) : length_of(field);
    if (step->kind == STEP_SEQUENCE && known != length) {
        strbuf_truncate(payload, payload->length - 1 - sizeof length);
        put_integer(payload, VALUE_CUT, 1);
        put_integer(payload, length = known, sizeof length);
    }
    for (uint32_t i = 0; i < length; i++)
        put_integer(payload,
                    !step->is_text ? integer_of(element_of(field, i))
                    : i < known    ? (uint8_t)text_of(field)[i]
                                   : 0,
                    step->size);
}

static void unflatten(struct unflattening *walk, const struct tracepoint_step *steps, size_t count)
{
    uint64_t state = VALUE_OK, length = 0, chosen = NO_ALTERNATIVE;
    for (const struct tracepoint_step *step = steps; step < steps + count; step++) {
        if (step->kind >= STEP_IF_OK) {
            uint64_t runs = step->kind == STEP_PLACES ? step->count : 1;
            uint64_t present = step->kind == STEP_PLACES ? length : state == VALUE_OK;
            if (step->kind == STEP_IF_CHOSEN && chosen != step->count)
                present = 0;
            for (uint64_t i = 0; i < runs; i++)
                (i < present ? unflatten : skip_steps)(walk, step + 1 + i * step->span, step->span);
            step += runs * step->span;
            continue;
        }
        const bt_field *field = member_of(walk->fields, walk->next++);
        if (step->kind == STEP_STRING)
            put_string(walk->payload, text_of(field));
        else if (step->kind == STEP_FLOAT)
            put_real(walk->payload, real_of(field), step->size);
        else if (step->kind == STEP_ARRAY || step->kind == STEP_SEQUENCE)
            put_list(walk->payload, step, field,
                     step->kind == STEP_ARRAY ? step->count : (uint32_t)length);
        else
            put_integer(walk->payload, integer_of(field), step->size);
        state = step->kind == STEP_STATE ? integer_of(field) : state;
        chosen = step->kind == STEP_ENUM ? integer_of(field) : chosen;
        length = step->kind == STEP_LENGTH ? integer_of(field) : length;
    }
}

static bool describe_own(const bt_event_class *foreign, struct registry *registry,
                         struct class_table *table, struct conversion *conversion)
{
    const char *uri = bt(event_class_get_emf_uri)(foreign);
    if (!uri || strncmp(uri, TRACEPOINT_URI_SCHEME, strlen(TRACEPOINT_URI_SCHEME)) != 0)
        return false;
    scoped_free char *lines = xstrdup(uri + strlen(TRACEPOINT_URI_SCHEME));
    for (char *at = lines; *at; at++)
        *at = *at == ',' ? ' ' : *at == ';' ? '\n' : *at;
    struct known_class *known = catalog_parse_class(lines, registry);
    if (!known || event_class_extent(known->class).least > MAX_PAYLOAD_BYTES)
        return false;

    scoped_tracepoint_builder builder = {0};
    tracepoint_builder_add(&builder, 0, known->class);
    const struct tracepoint_step *steps =
        tracepoint_follow(tracepoint_builder_finish(&builder), builder.rows.items->steps);
    uint32_t count = builder.rows.items->step_count;
    struct unflattening walk = {0};
    skip_steps(&walk, steps, count);
    if (walk.next != member_count(bt(event_class_borrow_payload_field_class_const)(foreign)))
        return false;
    conversion->class = known->class;
    conversion->steps = arena_copy(&registry->arena, steps, count, sizeof *steps);
    conversion->step_count = count;
    for (uint32_t i = 0; i < known->class->field_count; i++)
        conversion->has_backtrace |= known->class->fields[i].layout->kind == LAYOUT_BACKTRACE;
    vec_push(table, known);
    return true;
}

static const struct layout *describe_field(const bt_field_class *class, struct arena *arena,
                                           unsigned depth);

static struct member *describe_members(const bt_field_class *class, struct arena *arena,
                                       unsigned depth)
{
    struct member *members = arena_alloc(arena, member_count(class), sizeof *members);
    for (uint64_t i = 0; i < member_count(class); i++) {
        const bt_field_class_structure_member *member =
            bt(field_class_structure_borrow_member_by_index_const)(class, i);
        members[i].name = arena_strdup(arena, bt(field_class_structure_member_get_name)(member));
        members[i].layout = describe_field(
            bt(field_class_structure_member_borrow_field_class_const)(member), arena, depth + 1);
    }
    return members;
}

static const struct layout *describe_field(const bt_field_class *class, struct arena *arena,
                                           unsigned depth)
{
    bt_field_class_type type = bt(field_class_get_type)(class);
    struct layout *layout = arena_new(arena, struct layout);
    *layout = (struct layout){.kind = LAYOUT_UNAVAILABLE, .size = sizeof(uint64_t)};
    if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_INTEGER)) {
        bool is_hex = bt(field_class_integer_get_preferred_display_base)(class) ==
                      BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL;
        layout->kind = is_hex ? LAYOUT_ADDRESS : LAYOUT_INTEGER;
        layout->is_signed =
            !is_hex && bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
    } else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_REAL)) {
        layout->kind = LAYOUT_FLOAT;
    } else if (type == BT_FIELD_CLASS_TYPE_STRING) {
        *layout = (struct layout){.kind = LAYOUT_STRING, .count = MOST_ELEMENTS};
    } else if (depth < MAX_LAYOUT_DEPTH && type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
        layout->kind = LAYOUT_STRUCT;
        layout->count = (uint32_t)member_count(class);
        layout->members = describe_members(class, arena, depth);
    } else if (depth < MAX_LAYOUT_DEPTH &&
               bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_ARRAY)) {
        layout->kind = LAYOUT_SEQUENCE;
        layout->count = MOST_ELEMENTS;
        layout->element = describe_field(
            bt(field_class_array_borrow_element_field_class_const)(class), arena, depth + 1);
    }
    return layout;
}

// An event that is not graft's is read as a probe.
static const struct event_class *describe_other(const bt_event_class *foreign, struct arena *arena)
{
    const char *name = bt(event_class_get_name)(foreign);
    const bt_field_class *payload = bt(event_class_borrow_payload_field_class_const)(foreign);
    struct subject *subject = arena_new(arena, struct subject);
    subject->name = arena_strdup(arena, name ? name : "unnamed");
    uint32_t count = (uint32_t)member_count(payload);
    const struct member *members = describe_members(payload, arena, 0);
    struct field *fields = arena_alloc(arena, count, sizeof *fields);
    for (uint32_t i = 0; i < count; i++)
        fields[i] = (struct field){.name = members[i].name, .layout = members[i].layout};
    struct event_class class = {.kind = EVENT_PROBE,
                                .name = subject->name,
                                .subject = subject,
                                .fields = fields,
                                .field_count = count};
    return arena_copy(arena, &class, 1, sizeof class);
}

const struct conversion *conversion_new(const bt_event_class *foreign, struct registry *registry,
                                        struct class_table *table)
{
    struct conversion *conversion = arena_new(&registry->arena, struct conversion);
    conversion->id = (uint32_t)table->count;
    if (!describe_own(foreign, registry, table, conversion)) {
        conversion->class = describe_other(foreign, &registry->arena);
        registry_declare(registry, table, conversion->class);
    }
    return conversion;
}

static void put_value(struct strbuf *payload, const struct layout *layout, const bt_field *field)
{
    switch (layout->kind) {
    case LAYOUT_FLOAT:
        put_real(payload, real_of(field), layout->size);
        break;
    case LAYOUT_STRING:
        put_integer(payload, VALUE_OK, 1);
        put_string(payload, text_of(field));
        break;
    case LAYOUT_STRUCT:
        for (uint32_t i = 0; i < layout->count; i++)
            put_value(payload, layout->members[i].layout, member_of(field, i));
        break;
    case LAYOUT_SEQUENCE:
        put_integer(payload, length_of(field) == MOST_ELEMENTS ? VALUE_CUT : VALUE_OK, 1);
        put_integer(payload, length_of(field), sizeof(uint32_t));
        for (uint32_t i = 0; i < length_of(field); i++)
            put_value(payload, layout->element, element_of(field, i));
        break;
    case LAYOUT_UNAVAILABLE:
        put_integer(payload, VALUE_UNAVAILABLE, 1);
        break;
    default:
        put_integer(payload, integer_of(field), layout->size);
    }
}

static int32_t find_id(const bt_field *context, const char *name, int32_t otherwise)
{
    const bt_field *field =
        context ? bt(field_structure_borrow_member_field_by_name_const)(context, name) : NULL;
    return field ? (int32_t)integer_of(field) : otherwise;
}

bool conversion_apply(const struct conversion *conversion, const bt_event *event,
                      struct strbuf *payload, struct converted *converted)
{
    const bt_field *fields = bt(event_borrow_payload_field_const)(event);
    size_t start = payload->length;
    struct tracepoint_trailer trailer = {0};
    if (conversion->steps) {
        unflatten(&(struct unflattening){fields, 0, payload}, conversion->steps,
                  conversion->step_count);
        memcpy(&trailer, payload->bytes + payload->length - sizeof trailer, sizeof trailer);
        strbuf_truncate(payload, payload->length - sizeof trailer);
    } else {
        for (uint32_t i = 0; i < conversion->class->field_count; i++)
            put_value(payload, conversion->class->fields[i].layout, member_of(fields, i));
    }
    converted->header.id = conversion->id;
    converted->header.frame = trailer.frame & ~(uint64_t)1;
    converted->header.is_tail_call = trailer.frame & 1;
    converted->call = trailer.call;

    // User space knows only its own view of the ids.
    const bt_field *context =
        conversion->steps ? NULL : bt(event_borrow_common_context_field_const)(event);
    struct thread_ids *thread = &converted->thread;
    thread->vpid = find_id(context, "vpid", trailer.vpid);
    thread->vtid = find_id(context, "vtid", trailer.vtid);
    thread->pid = find_id(context, "pid", thread->vpid);
    thread->tid = find_id(context, "tid", thread->vtid);
    const uint8_t *bytes = (const uint8_t *)strbuf_text(payload);
    return payload_skip(conversion->class, bytes + start, bytes + payload->length) ==
           bytes + payload->length;
}
