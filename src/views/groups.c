#include "views/groups.h"

#include "views/values.h"

#include <string.h>

void groups_init(struct groups *groups, const char *path)
{
    while (path) {
        size_t length = strcspn(path, ".-");
        vec_push(&groups->path, xstrndup(path, length));
        path += length;
        path = *path ? path + 1 + (strncmp(path, "->", 2) == 0) : NULL;
    }
}

static bool find_field(const struct groups *groups, struct field_walk *walk)
{
    const char *name = groups->path.items[0];
    bool is_result = !strcmp(name, "return") || !strcmp(name, "$retval");
    bool is_found = walk->event && field_walk_find(walk, is_result ? "retval" : name);
    for (size_t i = 1; is_found && i < groups->path.count; i++)
        is_found = stored_enter_member(&walk->value, groups->path.items[i]);
    return is_found;
}

static struct profile_row *row_for(struct groups *groups, struct value_writer writer,
                                   const struct traced *traced, const struct field_walk *walk)
{
    struct strbuf *key = writer.out = &groups->key;
    strbuf_truncate(key, 0);
    strbuf_add_bytes(key, &traced->index, sizeof traced->index);
    values_add(&writer, walk);
    struct profile_row *row = map_get_bytes(&groups->rows_by_value, key->bytes, key->length);
    bool is_other = !row && groups->rows.count >= GROUPS_MAX;
    if (is_other) {
        strbuf_truncate(key, sizeof traced->index);
        row = map_get_bytes(&groups->rows_by_value, key->bytes, key->length);
    }
    if (row)
        return row;

    row = xcalloc(1, sizeof *row);
    row->traced = traced;
    row->value = is_other ? xstrdup("<other values>") : values_text(writer, VALUE_AS_PLAIN, walk);
    row->json_value = is_other ? NULL : values_text(writer, VALUE_AS_JSON, walk);
    map_put_bytes(&groups->rows_by_value, key->bytes, key->length, row);
    vec_push(&groups->rows, row);
    return row;
}

static void add_return(struct profile_row *row, uint64_t duration_ns)
{
    row->returns++;
    row->total_ns += duration_ns;
    histogram_add(&row->durations, duration_ns);
}

void groups_close(struct groups *groups, const struct registry *registry,
                  const struct thread *thread, const struct call *call, const struct ending *ending)
{
    if (ending->kind == ENDING_SUSPENDED || call->origin != ORIGIN_ENTERED)
        return;
    struct event entry;
    struct field_walk walk = {.event = call_entry(call, &entry) ? &entry : NULL};
    if (!find_field(groups, &walk)) {
        walk = (struct field_walk){.event = ending->event};
        if (!find_field(groups, &walk))
            return;
    }
    struct value_writer writer = {.registry = registry, .pid = thread->ids.pid};
    struct profile_row *row = row_for(groups, writer, call->class->traced, &walk);
    row->calls++;
    row->left_by_jump += ending_is_jump(ending);
    row->guessed += ending->is_doubtful;
    row->unwound += ending->kind == ENDING_UNWOUND;
    if (ending->kind == ENDING_RETURNED) {
        add_return(row, call_duration_ns(call, ending));
        row->self_ns += call_self_ns(call, ending);
    }
}

void groups_note(struct groups *groups, const struct registry *registry,
                 const struct thread *thread, const struct event *event)
{
    struct field_walk walk = {.event = event};
    if (!find_field(groups, &walk))
        return;
    struct value_writer writer = {.registry = registry, .pid = thread->ids.pid};
    struct profile_row *row = row_for(groups, writer, event->class->traced, &walk);
    row->calls++;
    if (event->class->kind != EVENT_PROBE) {
        add_return(row, event_duration_ns(event));
        row->self_ns = row->total_ns;
    }
}

void groups_fini(struct groups *groups)
{
    profile_rows_fini(&groups->rows);
    map_fini(&groups->rows_by_value);
    strbuf_fini(&groups->key);
    vec_each (name, &groups->path)
        free(*name);
    vec_fini(&groups->path);
}
