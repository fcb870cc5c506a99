#include "shim/report.h"

#include "types/value.h"

static const struct formatted *format_of(const struct shimmed_event *event, uint32_t field_index)
{
    for (uint32_t i = 0; i < event->format_count; i++)
        if (event->formats[i].field_index == field_index)
            return &event->formats[i];
    return NULL;
}

static void add_fields(const struct shimmed_event *event, struct strbuf *line,
                       struct strbuf *guessed)
{
    for (uint32_t i = 0; i < event->class->field_count; i++) {
        const struct field *field = &event->class->fields[i];
        const struct formatted *format = format_of(event, i);
        strbuf_add(line, i ? ", " : "");
        if (field->source && field->source->type)
            type_print(field->source->type, field->name, line);
        else
            strbuf_add(line, field->name);
        if (format)
            strbuf_format(line, " by %s", format->mapping->formatter);
        else if (field->layout->kind == LAYOUT_UNAVAILABLE)
            strbuf_add(line, " <unavailable>");
        if (field->is_guessed)
            strbuf_format(guessed, "%s%s", guessed->length ? ", " : "", field->name);
    }
}

void shim_report_function(const struct shimmed *function, struct strbuf *line)
{
    scoped_strbuf guessed = {0};
    strbuf_format(line, "%s(", function->entry.class->subject->name);
    add_fields(&function->entry, line, &guessed);
    strbuf_add(line, ")");
    if (!function->exit.class) {
        strbuf_add(line, "  [entry only]");
    } else if (function->exit.class->field_count) {
        strbuf_add(line, " -> ");
        add_fields(&function->exit, line, &guessed);
    }
    if (guessed.length)
        strbuf_format(line, "  [guessed: %s]", guessed.bytes);
    if (function->is_bound_inside)
        strbuf_add(line, "  [bound inside the library]");
}
