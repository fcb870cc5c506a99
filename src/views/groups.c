#include "views/groups.h"

#include "views/values.h"

#include <inttypes.h>
#include <string.h>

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

static void add_word(struct value_writer *writer, const char *word)
{
    if (writer->syntax == VALUE_AS_JSON)
        text_add_json(writer->out, word);
    else
        text_add(writer->out, word, TEXT_PLAIN);
}

static void add_address(struct value_writer *writer, uint64_t address)
{
    scoped_free char *digits = xformat("0x%" PRIx64, address);
    add_word(writer, digits);
}

// All calls from one function are one key.
static void add_caller(struct value_writer *writer, const struct stored_value *frames,
                       uint32_t index)
{
    if (!stored_is_present(frames) || index >= frames->count) {
        add_word(writer, "<unavailable>");
        return;
    }
    uint64_t place;
    memcpy(&place, frames->bytes + index * sizeof place, sizeof place);
    const struct code_name *name = registry_find_code(writer->registry, writer->pid, place);
    if (name && name->function)
        add_word(writer, name->function);
    else
        add_address(writer, place & CODE_ADDRESS_MASK);
}

static bool is_caller(const struct field_path *key, const struct path_place *place)
{
    return place->field && place->leaf->kind == LAYOUT_BACKTRACE && !strcmp(key->text, "caller");
}

static void add_key(struct value_writer *writer, const struct field_path *key,
                    const struct path_place *place, const struct call_events *events)
{
    struct field_walk walk;
    if (!groups_read(key, place, events, &walk))
        strbuf_format(writer->out, "%d",
                      place->fallback == KEY_PID ? events->thread.pid : events->thread.tid);
    else if (is_caller(key, place))
        add_caller(writer, &walk.value, place->fallback == KEY_CALLER_IN_BACKTRACE);
    else if (grouping_takes_address(key, place->leaf) && walk.value.address)
        add_address(writer, walk.value.address);
    else
        values_add(writer, &walk);
}

static char *write_key(struct value_writer writer, enum value_syntax syntax,
                       const struct field_path *key, const struct path_place *place,
                       const struct call_events *events)
{
    writer.out = &(struct strbuf){0};
    writer.syntax = syntax;
    add_key(&writer, key, place, events);
    return strbuf_take(writer.out);
}

static struct group_key describe_key(struct value_writer writer, const struct field_path *key,
                                     const struct path_place *place,
                                     const struct call_events *events)
{
    struct group_key described = {.text = write_key(writer, VALUE_AS_PLAIN, key, place, events),
                                  .json = write_key(writer, VALUE_AS_JSON, key, place, events)};
    writer.frame_break = "\n            ";
    if (place->field && place->leaf->kind == LAYOUT_BACKTRACE && !is_caller(key, place))
        described.lines = write_key(writer, VALUE_AS_PLAIN, key, place, events);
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
    struct value_writer writer = {
        .out = &groups->identity, .registry = registry, .pid = events->thread.pid};
    start_identity(groups, traced);
    for (size_t i = 0; i < grouping->keys.count; i++) {
        add_key(&writer, &grouping->keys.items[i], &places->keys[i], events);
        strbuf_add_char(&groups->identity, '\0');
    }
    struct profile_row *row = find_by_identity(groups);
    if (row || groups->rows.count >= GROUPS_MAX)
        return row ? row : groups_find_other_row(groups, traced);
    row = add_row(groups, traced);
    for (size_t i = 0; i < grouping->keys.count; i++)
        vec_push(&row->keys,
                 describe_key(writer, &grouping->keys.items[i], &places->keys[i], events));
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
