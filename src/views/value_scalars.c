// The values that have no parts: words, numbers, addresses, texts and places in code.
#include "base/utf8.h"
#include "views/styles.h"
#include "views/text.h"
#include "views/value_parts.h"

#include <inttypes.h>
#include <math.h>

void values_add_either(struct value_writer *writer, const char *source, const char *json)
{
    strbuf_add(writer->out, writer->syntax == VALUE_AS_JSON ? json : source);
}

static void add_color(struct value_writer *writer, enum color color)
{
    if (writer->colors)
        output_color(writer->colors, writer->out, color);
}

void values_add_word(struct value_writer *writer, const char *word)
{
    if (writer->syntax == VALUE_AS_JSON)
        text_add_json(writer->out, word);
    else
        text_add(writer->out, word, TEXT_PLAIN);
}

void values_add_address(struct value_writer *writer, uint64_t address)
{
    strbuf_format(writer->out, writer->syntax == VALUE_AS_JSON ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64,
                  address);
}

void values_add_null(struct value_writer *writer, const struct layout *layout)
{
    values_add_either(writer,
                      layout->kind == LAYOUT_OPTIONAL ? "nullopt"
                      : styles_has(layout, STYLE_NIL) ? "nil"
                                                      : "NULL",
                      "null");
}

void values_add_number(struct value_writer *writer, const struct stored_value *value)
{
    const struct layout *layout = value->layout;
    unsigned __int128 number = stored_integer(value);
    const char *enumerator = layout->kind == LAYOUT_ENUM ? stored_enumerator(value) : NULL;
    if (enumerator) {
        values_add_word(writer, enumerator);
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
void values_add_float(struct value_writer *writer, const struct stored_value *value)
{
    long double number = stored_float(value);
    size_t size = value->layout->kind == LAYOUT_EXTENDED ? sizeof number : value->layout->size;
    if (writer->syntax == VALUE_AS_JSON && size == sizeof(float))
        size = sizeof(double);
    if (isnan(number))
        values_add_either(writer, "NAN", "\"NaN\"");
    else if (isinf(number) && number > 0)
        values_add_either(writer, "INFINITY", "\"Infinity\"");
    else if (isinf(number))
        values_add_either(writer, "-INFINITY", "\"-Infinity\"");
    else
        text_add_float(writer->out, number, size);
}

void values_add_text(struct value_writer *writer, const struct stored_value *value, bool is_whole)
{
    const char *text = (const char *)value->bytes;
    size_t length = value->state == VALUE_CUT ? utf8_trim_cut(text, value->count) : value->count;
    values_note_bytes(writer, value);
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
        values_add_either(writer, "...", "");
}

void values_add_code(struct value_writer *writer, uint64_t address)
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
        values_add_word(writer, name->function);
    else
        values_add_address(writer, address);
    if (name->file) {
        strbuf_add(out, " at ");
        values_add_word(writer, name->file);
        strbuf_format(out, ":%u", name->line);
    }
}

const uint8_t *values_add_caller(struct value_writer *writer, const struct stored_value *value,
                                 const uint8_t *at)
{
    if (!value->count) {
        values_add_word(writer, "<unavailable>");
        return at;
    }
    struct stored_value stored = stored_open(stored_part(value, 0), &at);
    uint64_t place = (uint64_t)stored_integer(&stored);
    const struct code_name *name = registry_find_code(writer->registry, writer->pid, place);
    if (name && (name->function || name->stand_in))
        values_add_word(writer, name->function ? name->function : name->stand_in);
    else
        values_add_address(writer, place & CODE_ADDRESS_MASK);
    return at;
}
