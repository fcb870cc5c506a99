#include "shim/spell.h"

#include <inttypes.h>
#include <string.h>

static void add_literal(struct strbuf *out, const char *text, const char *line_break)
{
    strbuf_add_char(out, '"');
    for (const char *at = text; *at; at++) {
        if (*at == '\n')
            strbuf_format(out, "\\n%s", at[1] ? line_break : "");
        else if (*at == '\t')
            strbuf_add(out, "\\t");
        else if (*at == '"' || *at == '\\' || *at == '?')
            strbuf_format(out, "\\%c", *at);
        else if (*at < ' ' || *at > '~')
            strbuf_format(out, "\\%03o", (unsigned char)*at);
        else
            strbuf_add_char(out, *at);
    }
    strbuf_add_char(out, '"');
}

void spell_string(struct strbuf *out, const char *text)
{
    if (text)
        add_literal(out, text, "");
    else
        strbuf_add(out, "NULL");
}

void spell_lines(struct strbuf *out, const char *text)
{
    add_literal(out, text, "\"\n    \"");
}

void spell_quoted(struct strbuf *out, const char *text)
{
    strbuf_add_char(out, '"');
    for (; *text; text++)
        strbuf_format(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    strbuf_add_char(out, '"');
}

void spell_comment(struct strbuf *out, const char *text)
{
    strbuf_add(out, "/* ");
    for (; *text; text++)
        strbuf_add_char(out, *text < ' ' || *text > '~' || *text == '/' ? '?' : *text);
    strbuf_add(out, " */");
}

void spell_words(struct strbuf *out, const void *bytes, size_t size)
{
    enum { WORDS_A_LINE = 6 };
    strbuf_add(out, "{");
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        strbuf_format(out, "%s%#" PRIx64 ",", at / sizeof word % WORDS_A_LINE ? " " : "\n    ",
                      word);
    }
    strbuf_add(out, "\n}");
}
