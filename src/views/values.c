#include "views/values.h"

#include "base/utf8.h"
#include "views/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void add_either(struct value_writer *writer, const char *source, const char *json)
{
    strbuf_add(writer->out, writer->syntax == VALUE_AS_JSON ? json : source);
}

static void add_color(struct value_writer *writer, enum color color)
{
    if (writer->colors)
        output_color(writer->colors, writer->out, color);
}

static void add_word(struct value_writer *writer, const char *word)
{
    if (writer->syntax == VALUE_AS_JSON)
        text_add_json(writer->out, word);
    else
        text_add(writer->out, word, TEXT_PLAIN);
}

static void add_name(struct value_writer *writer, const char *name)
{
    add_word(writer, name);
    add_either(writer, "=", ": ");
}

static void add_address(struct value_writer *writer, uint64_t address)
{
    strbuf_format(writer->out, writer->syntax == VALUE_AS_JSON ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64,
                  address);
}

static void add_absence(struct value_writer *writer, const struct stored_value *value)
{
    if (value->state == VALUE_NULL)
        add_either(writer, value->layout->kind == LAYOUT_OPTIONAL ? "nullopt" : "NULL", "null");
    else
        add_word(writer, value->state == VALUE_UNREADABLE ? "<unreadable>" : "<unavailable>");
}

static void add_number(struct value_writer *writer, const struct stored_value *value)
{
    const struct layout *layout = value->layout;
    unsigned __int128 number = stored_integer(value);
    const char *enumerator = layout->kind == LAYOUT_ENUM ? stored_enumerator(value) : NULL;
    if (enumerator) {
        add_word(writer, enumerator);
    } else if (layout->kind == LAYOUT_BOOL) {
        strbuf_add(writer->out, number ? "true" : "false");
    } else if (layout->is_char && writer->syntax != VALUE_AS_JSON && number >= ' ' &&
               number <= '~') {
        strbuf_format(writer->out, number == '\'' || number == '\\' ? "'\\%c'" : "'%c'",
                      (char)number);
    } else {
        text_add_integer(writer->out, number, layout->is_signed);
    }
}

// JSON readers make doubles, so there a 4-byte float is given as the double that equals it.
static void add_float(struct value_writer *writer, const struct stored_value *value)
{
    long double number = stored_float(value);
    size_t size = value->layout->kind == LAYOUT_EXTENDED ? sizeof number : value->layout->size;
    if (writer->syntax == VALUE_AS_JSON && size == sizeof(float))
        size = sizeof(double);
    if (isnan(number))
        add_either(writer, "NAN", "\"NaN\"");
    else if (isinf(number) && number > 0)
        add_either(writer, "INFINITY", "\"Infinity\"");
    else if (isinf(number))
        add_either(writer, "-INFINITY", "\"-Infinity\"");
    else
        text_add_float(writer->out, number, size);
}

static void add_text(struct value_writer *writer, const struct stored_value *value, bool is_whole)
{
    const char *text = (const char *)value->bytes;
    size_t length = value->state == VALUE_CUT ? utf8_trim_cut(text, value->count) : value->count;
    if (is_whole && writer->syntax == VALUE_AS_PLAIN) {
        text_add_escaped(writer->out, text, length, TEXT_PLAIN);
    } else {
        add_color(writer, COLOR_TEXT);
        strbuf_add_char(writer->out, '"');
        text_add_escaped(writer->out, text, length,
                         writer->syntax == VALUE_AS_JSON ? TEXT_JSON : TEXT_SOURCE);
        strbuf_add_char(writer->out, '"');
        add_color(writer, COLOR_NONE);
    }
    if (value->state == VALUE_CUT)
        add_either(writer, "...", "");
}

static void add_code(struct value_writer *writer, uint64_t address)
{
    struct strbuf *out = writer->out;
    static const struct code_name nameless;
    const struct code_name *name = registry_find_code(writer->registry, writer->pid, address);
    if (!name)
        name = &nameless;
    address &= CODE_ADDRESS_MASK;
    if (writer->syntax == VALUE_AS_JSON) {
        strbuf_add(out, "{\"function\": ");
        text_add_json(out, name->function);
        strbuf_format(out, ", \"address\": \"0x%" PRIx64 "\", \"file\": ", address);
        text_add_json(out, name->file);
        strbuf_format(out, name->line ? ", \"line\": %u}" : ", \"line\": null}", name->line);
        return;
    }
    if (name->function)
        add_word(writer, name->function);
    else
        add_address(writer, address);
    if (name->file) {
        strbuf_add(out, " at ");
        add_word(writer, name->file);
        strbuf_format(out, ":%u", name->line);
    }
}

static const uint8_t *add_value(struct value_writer *writer, const struct stored_value *value,
                                const uint8_t *parts, bool is_whole);

static const uint8_t *add_part(struct value_writer *writer, const struct layout *layout,
                               const uint8_t *at)
{
    struct stored_value part = stored_open(layout, &at);
    return add_value(writer, &part, at, false);
}

static const uint8_t *add_list(struct value_writer *writer, const struct stored_value *value,
                               const uint8_t *at)
{
    enum layout_kind kind = value->layout->kind;
    add_either(writer, "{", kind == LAYOUT_STRUCT ? "{" : "[");
    for (uint32_t i = 0; i < value->count; i++) {
        if (kind == LAYOUT_BACKTRACE && writer->frame_break)
            strbuf_format(writer->out, "%s%s", i ? "," : "", writer->frame_break);
        else
            strbuf_add(writer->out, i ? ", " : "");
        if (kind == LAYOUT_STRUCT)
            add_name(writer, value->layout->members[i].name);
        if (kind == LAYOUT_BACKTRACE) {
            struct stored_value address = stored_open(stored_part(value, i), &at);
            add_code(writer, (uint64_t)stored_integer(&address));
        } else {
            at = add_part(writer, stored_part(value, i), at);
        }
    }
    if (value->state == VALUE_CUT)
        add_either(writer, value->count ? ", ..." : "...", "");
    add_either(writer, "}", kind == LAYOUT_STRUCT ? "}" : "]");
    return at;
}

// `parts` is where stored_open() stopped. Returns the end of the value.
static const uint8_t *add_value(struct value_writer *writer, const struct stored_value *value,
                                const uint8_t *parts, bool is_whole)
{
    writer->was_cut |= value->state == VALUE_CUT;
    if (!stored_is_present(value)) {
        add_absence(writer, value);
        return parts;
    }
    switch (value->layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
        add_number(writer, value);
        return parts;
    case LAYOUT_ADDRESS:
        if (stored_integer(value))
            add_address(writer, (uint64_t)stored_integer(value));
        else
            add_either(writer, "NULL", "null");
        return parts;
    case LAYOUT_FLOAT:
    case LAYOUT_EXTENDED:
        add_float(writer, value);
        return parts;
    case LAYOUT_POINTER:
        // A pointer to a string or a container is nearly always a reference.
        if (value->layout->element->kind != LAYOUT_TEXT &&
            value->layout->element->kind != LAYOUT_SEQUENCE)
            add_either(writer, "&", "");
        return add_part(writer, value->layout->element, parts);
    case LAYOUT_OPTIONAL:
        return add_part(writer, value->layout->element, parts);
    case LAYOUT_STRUCT:
    case LAYOUT_ARRAY:
    case LAYOUT_SEQUENCE:
    case LAYOUT_BACKTRACE:
        return add_list(writer, value, parts);
    default:
        add_text(writer, value, is_whole);
        return parts;
    }
}

void values_add(struct value_writer *writer, const struct field_walk *walk)
{
    const struct stored_value *value = &walk->value;
    bool is_register = walk->field->role == FIELD_CONTEXT && value->layout->kind == LAYOUT_ADDRESS;
    if (is_register && stored_is_present(value))
        add_address(writer, (uint64_t)stored_integer(value)); // its 0 is no null pointer
    else
        add_value(writer, value, value->bytes, true);
    if (walk->is_guessed)
        add_either(writer, "?", "");
}

void values_add_marked(struct value_writer *writer, const struct field_walk *walk)
{
    size_t start = writer->out->length;
    writer->was_cut = false;
    values_add(writer, walk);
    if (!writer->was_cut && !walk->is_guessed)
        return;
    scoped_free char *marked = values_text(*writer, VALUE_AS_PLAIN, walk);
    strbuf_truncate(writer->out, start);
    text_add_json(writer->out, marked);
}

char *values_text(struct value_writer writer, enum value_syntax syntax,
                  const struct field_walk *walk)
{
    writer.out = &(struct strbuf){0};
    writer.syntax = syntax;
    values_add(&writer, walk);
    return strbuf_take(writer.out);
}

const char *values_key(const struct field *field)
{
    return field->role == FIELD_RESULT ? "return" : field->name;
}

bool values_lists_field(const struct event *event, const struct field *field, enum field_role role)
{
    bool is_kernel = event->class->kind == EVENT_SYSCALL || event->class->kind == EVENT_OFF_CPU;
    return field->role == role && !(is_kernel && strcmp(field->name, "duration_ns") == 0);
}

bool values_has_fields(const struct event *event, enum field_role role)
{
    const struct event_class *class = event->class->class;
    for (uint32_t i = 0; i < class->field_count; i++)
        if (values_lists_field(event, &class->fields[i], role))
            return true;
    return false;
}

static bool is_unnamed(const char *name)
{
    return !strncmp(name, "arg", 3) && name[3] && !name[3 + strspn(name + 3, "0123456789")];
}

void values_add_fields(struct value_writer *writer, const struct event *event, enum field_role role)
{
    bool hides_names = writer->syntax != VALUE_AS_JSON && event->class->kind == EVENT_ENTRY;
    const char *separator = "";
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        if (!values_lists_field(event, walk.field, role))
            continue;
        strbuf_add(writer->out, separator);
        separator = ", ";
        if (!hides_names || !is_unnamed(walk.field->name))
            add_name(writer, walk.field->name);
        values_add(writer, &walk);
    }
}
