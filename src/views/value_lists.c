// The lists of an event's values: which fields they have, and under which names.
#include "views/values.h"

#include <string.h>

bool values_is_omitted(const struct field_walk *walk)
{
    const struct field *field = walk->field;
    if (field->role == FIELD_DURATION)
        return true;
    if (field->role == FIELD_ERRNO)
        return !stored_is_present(&walk->value) || field->layout->kind != LAYOUT_INTEGER ||
               !stored_integer(&walk->value);
    return (field->shown == SHOWN_IF_PRESENT || field->shown == SHOWN_AS_OUTPUT) &&
           walk->value.state == VALUE_UNAVAILABLE;
}

static bool lists_field(const struct event *event, const struct field *field, enum field_role role)
{
    bool is_kernel = event->class->kind == EVENT_SYSCALL || event->class->kind == EVENT_OFF_CPU;
    return field->role == role && !(is_kernel && strcmp(field->name, "duration_ns") == 0);
}

bool values_has_fields(const struct event *event, enum field_role role)
{
    const struct event_class *class = event->class->class;
    bool may_have = false;
    for (uint32_t i = 0; i < class->field_count; i++) {
        if (lists_field(event, &class->fields[i], role) && !class->fields[i].shown)
            return true;
        may_have |= lists_field(event, &class->fields[i], role);
    }
    for (struct field_walk walk = {.event = event}; may_have && field_walk_next(&walk);)
        if (walk.field->role == role && !values_is_omitted(&walk))
            return true;
    return false;
}

static bool is_unnamed(const char *name)
{
    return !strncmp(name, "arg", 3) && name[3] && !name[3 + strspn(name + 3, "0123456789")];
}

// They follow the other arguments, as in the call.
static void add_varargs(struct value_writer *writer, const struct field_walk *walk)
{
    struct strbuf *out = writer->out;
    scoped_strbuf list = {0};
    writer->out = &list;
    values_add(writer, walk);
    writer->out = out;
    if (list.length > strlen("{}") && list.bytes[0] == '{') {
        strbuf_add(out, ", ");
        strbuf_add_bytes(out, list.bytes + 1, list.length - strlen("{}"));
    } else if (!stored_is_present(&walk->value)) {
        strbuf_add(out, ", ...");
    }
}

// The walk of the return at the output that stands for the entry's field, or else `own`.
static struct field_walk latest_of(const struct value_writer *writer, struct field_walk own)
{
    struct field_walk output = {.event = writer->outputs};
    return writer->outputs && field_walk_find(&output, own.field->name) &&
                   output.field->shown == SHOWN_AS_OUTPUT && !values_is_omitted(&output)
               ? output
               : own;
}

void values_add_fields(struct value_writer *writer, const struct event *event, enum field_role role)
{
    bool is_text = writer->syntax != VALUE_AS_JSON;
    bool is_call = is_text && event->class->kind == EVENT_ENTRY && role == FIELD_ARGUMENT;
    const char *separator = "";
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        const struct field *field = walk.field;
        if (is_text && role == FIELD_ARGUMENT && field->role == FIELD_VARARGS)
            add_varargs(writer, &walk);
        if (!lists_field(event, field, role) || values_is_omitted(&walk) ||
            (is_text && field->shown == SHOWN_NEVER) ||
            (writer->outputs && field->shown == SHOWN_AS_OUTPUT))
            continue;
        strbuf_add(writer->out, separator);
        separator = ", ";
        if (!is_text || event->class->kind == EVENT_RETURN ||
            !(field->shown || (is_call && is_unnamed(field->name))))
            values_add_name(writer, field->name);
        struct field_walk latest = field->shown == SHOWN_UNNAMED ? latest_of(writer, walk) : walk;
        values_add(writer, &latest);
    }
}
