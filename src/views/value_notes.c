// What JSON says of a value beside it, by its path: its symbolic form, and the bytes of a text.
#include "base/utf8.h"
#include "views/text.h"
#include "views/value_parts.h"

#include <string.h>

static void add_path(struct strbuf *out, const struct value_path *path)
{
    if (path->outer)
        add_path(out, path->outer);
    if (path->name) {
        strbuf_add(out, path->outer ? "." : "");
        text_add(out, path->name, TEXT_JSON);
    } else {
        strbuf_format(out, "[%u]", path->index);
    }
}

// Its value is the caller's to add.
static void start_note(struct strbuf *notes, const struct value_path *path)
{
    strbuf_add(notes, notes->length ? ", \"" : "\"");
    add_path(notes, path);
    strbuf_add(notes, "\": ");
}

void values_note_form(struct value_writer *writer, const char *form)
{
    if (!writer->notes)
        return;
    struct value_notes *notes = writer->notes;
    scoped_strbuf path = {0};
    add_path(&path, writer->path);
    bool repeats = notes->text.length && notes->last_length == path.length &&
                   notes->last_at + path.length <= notes->text.length &&
                   memcmp(notes->text.bytes + notes->last_at, path.bytes, path.length) == 0;
    notes->repeat_count = repeats ? notes->repeat_count + 1 : 0;
    strbuf_add(&notes->text, notes->text.length ? ", \"" : "\"");
    notes->last_at = notes->text.length;
    notes->last_length = path.length;
    strbuf_add(&notes->text, strbuf_text(&path));
    for (unsigned i = 0; i < notes->repeat_count; i++)
        strbuf_add(&notes->text, "[0]");
    strbuf_add(&notes->text, "\": ");
    text_add_json(&notes->text, form);
}

void values_note_bytes(struct value_writer *writer, const struct stored_value *value)
{
    static const char digits[] = "0123456789abcdef";
    if (!writer->notes || utf8_is_valid((const char *)value->bytes, value->count))
        return;
    struct strbuf *notes = &writer->notes->bytes;
    start_note(notes, writer->path);
    strbuf_add_char(notes, '"');
    for (uint32_t i = 0; i < value->count; i++)
        strbuf_add_bytes(notes,
                         (char[]){digits[value->bytes[i] >> 4], digits[value->bytes[i] & 15]}, 2);
    strbuf_add_char(notes, '"');
}
