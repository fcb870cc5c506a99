#include "views/groups.h"

#include "views/symbolic.h"
#include "views/values.h"

static const struct event *find_event(const struct path_place *place,
                                      const struct call_events *events)
{
    return !place->field ? NULL : place->is_at_return ? events->back : events->entry;
}

bool groups_have_keys(const struct groups *groups, const struct class_places *places,
                      const struct call_events *events)
{
    for (const struct path_place *place = places->keys;
         place < places->keys + groups->grouping->keys.count; place++)
        if (place->field ? !find_event(place, events) : !place->fallback)
            return false;
    return true;
}

bool groups_read(const struct field_path *path, const struct path_place *place,
                 const struct call_events *events, struct field_walk *walk)
{
    *walk = (struct field_walk){.event = find_event(place, events)};
    if (!walk->event)
        return false;
    while (field_walk_next(walk) && walk->field != place->field)
        continue;
    for (size_t i = 1; i < path->names.count; i++)
        stored_enter_member(&walk->value, path->names.items[i]);
    return true;
}

// The second frame of a backtrace, as --context caller would have recorded it.
static struct stored_value find_caller(struct stored_value frames)
{
    static const struct layout caller = {.kind = LAYOUT_BACKTRACE, .count = 1};
    if (!stored_is_present(&frames) || frames.count < 2)
        return (struct stored_value){&caller, .state = VALUE_UNAVAILABLE};
    return (struct stored_value){&caller, VALUE_OK, 1, .bytes = frames.bytes + sizeof(uint64_t)};
}

// The number of a key that no field holds.
struct key_number {
    uint64_t address;
    int32_t id;
};

static struct field_walk read_key(const struct field_path *key, const struct path_place *place,
                                  const struct call_events *events, struct key_number *number)
{
    static const struct layout id = {LAYOUT_INTEGER, sizeof number->id, .is_signed = true};
    static const struct layout address = {LAYOUT_ADDRESS, .size = sizeof number->address};
    static const struct field id_field = {.name = "id", .layout = &id};
    struct field_walk walk;
    if (!groups_read(key, place, events, &walk)) {
        number->id = place->fallback == KEY_PID ? events->thread.pid : events->thread.tid;
        return (struct field_walk){.field = &id_field,
                                   .value = {&id, .bytes = (uint8_t *)&number->id}};
    }
    number->address = walk.value.address;
    if (place->fallback == KEY_CALLER_IN_BACKTRACE)
        walk.value = find_caller(walk.value);
    else if (grouping_takes_address(key, walk.value.layout) && number->address)
        walk.value = (struct stored_value){&address, .bytes = (uint8_t *)&number->address};
    return walk;
}

static bool add_symbol(struct strbuf *out, const struct value_writer *writer,
                       const struct field_walk *walk)
{
    struct value_origin origin = {
        writer->registry, writer->pid,
        walk->event && walk->event->time_ns ? walk->event->time_ns : ANY_TIME, -1};
    return stored_is_present(&walk->value) && symbolic_add(out, &origin, &walk->value);
}

static struct group_key describe_key(struct value_writer writer, const struct field_walk *walk)
{
    struct group_key described = {.text = values_text(writer, VALUE_AS_PLAIN, walk),
                                  .json = values_text(writer, VALUE_AS_JSON, walk)};
    const struct stored_value *value = &walk->value;
    struct strbuf form = {0};
    if (value->layout->kind <= LAYOUT_ADDRESS && add_symbol(&form, &writer, walk))
        described.symbol = strbuf_take(&form);
    writer.frame_break = "\n            ";
    if (value->layout->kind == LAYOUT_BACKTRACE && !layout_is_caller(value->layout))
        described.lines = values_text(writer, VALUE_AS_PLAIN, walk);
    return described;
}

static struct profile_row *add_row(struct groups *groups, const struct traced *traced)
{
    struct profile_row *row = xcalloc(1, sizeof *row);
    row->traced = traced;
    map_put_bytes(&groups->rows_by_keys, groups->identity.bytes, groups->identity.length, row);
    vec_push(&groups->rows, row);
    return row;
}

static char *make_label(const struct grouping *grouping, const struct profile_row *row)
{
    struct strbuf label = {0};
    for (size_t i = 0; i < grouping->keys.count; i++) {
        const struct group_key *key = row->keys.count ? &row->keys.items[i] : NULL;
        strbuf_format(&label, "%s%s=%s", i ? "  " : "", grouping->keys.items[i].text,
                      !key          ? GROUPS_OTHER_VALUES
                      : key->symbol ? key->symbol
                                    : key->text);
    }
    return strbuf_take(&label);
}

static void start_identity(struct groups *groups, const struct traced *traced)
{
    strbuf_truncate(&groups->identity, 0);
    strbuf_add_bytes(&groups->identity, &traced->index, sizeof traced->index);
}

static struct profile_row *find_by_identity(const struct groups *groups)
{
    return map_get_bytes(&groups->rows_by_keys, groups->identity.bytes, groups->identity.length);
}

struct profile_row *groups_find_other_row(struct groups *groups, const struct traced *traced)
{
    start_identity(groups, traced);
    struct profile_row *row = find_by_identity(groups);
    if (!row) {
        row = add_row(groups, traced);
        row->keys_label = make_label(groups->grouping, row);
    }
    return row;
}

struct profile_row *groups_find_row(struct groups *groups, const struct registry *registry,
                                    const struct class_places *places,
                                    const struct call_events *events)
{
    const struct grouping *grouping = groups->grouping;
    const struct traced *traced = events->class->traced;
    struct value_writer writer = {.out = &groups->identity,
                                  .registry = registry,
                                  .pid = events->thread.pid,
                                  .omits_forms = true};
    struct key_number numbers[GROUPING_MAX_KEYS];
    struct field_walk keys[GROUPING_MAX_KEYS];
    start_identity(groups, traced);
    for (size_t i = 0; i < grouping->keys.count; i++) {
        keys[i] = read_key(&grouping->keys.items[i], &places->keys[i], events, &numbers[i]);
        values_add(&writer, &keys[i]);
        // One address may be of different objects, in two processes or at two times.
        if (keys[i].value.layout->kind == LAYOUT_ADDRESS)
            add_symbol(&groups->identity, &writer, &keys[i]);
        strbuf_add_char(&groups->identity, '\0');
    }
    struct profile_row *row = find_by_identity(groups);
    if (row || groups->rows.count >= GROUPS_MAX)
        return row ? row : groups_find_other_row(groups, traced);
    row = add_row(groups, traced);
    for (size_t i = 0; i < grouping->keys.count; i++)
        vec_push(&row->keys, describe_key(writer, &keys[i]));
    row->keys_label = make_label(grouping, row);
    return row;
}

uint64_t groups_count_other_calls(const struct groups *groups)
{
    uint64_t calls = 0;
    vec_each (row, &groups->rows)
        calls += (*row)->keys.count ? 0 : (*row)->calls;
    return calls;
}

void groups_fini(struct groups *groups)
{
    profile_rows_fini(&groups->rows);
    map_fini(&groups->rows_by_keys);
    strbuf_fini(&groups->identity);
}
