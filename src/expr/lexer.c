#include "expr/lexer.h"

#include "base/strbuf.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

struct token_reader {
    struct arena *arena;
    const struct expr_source *source;
    const char *at;
};

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static int count_characters(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += !is_continuation(text[i]);
    return count;
}

struct error *lexer_error(const struct expr_source *source, size_t at, const char *format, ...)
{
    enum { AROUND = 45, INDENT = 7 };
    scoped_strbuf text = {0};
    strbuf_format(&text, "%s: column %d: ", source->option, count_characters(source->text, at) + 1);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&text, format, arguments);
    va_end(arguments);

    size_t first = at > AROUND ? at - AROUND : 0, end = at + strnlen(source->text + at, AROUND);
    while (first && is_continuation(source->text[first]))
        first--;
    while (is_continuation(source->text[end]))
        end++;
    strbuf_format(&text, "\n%*s", INDENT, first ? "..." : "");
    for (const char *byte = source->text + first; byte < source->text + end; byte++)
        strbuf_add_bytes(&text, iscntrl((unsigned char)*byte) ? " " : byte, 1);
    strbuf_format(&text, "%s\n%*s^", source->text[end] ? "..." : "",
                  INDENT + count_characters(source->text + first, at - first), "");
    return error_usage("%s", text.bytes);
}

static bool is_name_char(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static struct error *read_number(struct token_reader *reader, struct lexeme *lexeme)
{
    const char *start = reader->at;
    bool is_binary = strncasecmp(start, "0b", 2) == 0 && isdigit((unsigned char)start[2]);
    char *end, *real_end;
    double real = strtod(start, &real_end);
    errno = 0;
    lexeme->kind = LEXEME_INTEGER;
    lexeme->number = is_binary ? strtoull(start + 2, &end, 2) : strtoull(start, &end, 0);
    bool is_too_large = errno;
    if (real_end > end && start + strspn(start, "0123456789") != real_end) {
        lexeme->kind = LEXEME_FLOAT;
        end = real_end;
        if (*end == 'f' || *end == 'F')
            real = (float)real;
        end += *end && strchr("fFlL", *end);
        memcpy(&lexeme->number, &real, sizeof real);
    } else if (is_too_large) {
        return lexer_error(reader->source, lexeme->at, "the number does not fit in 64 bits");
    } else {
        end += strspn(end, "uUlL");
    }
    if (is_name_char(*end) || *end == '.')
        return lexer_error(reader->source, lexeme->at, "this is not a number");
    reader->at = end;
    return NULL;
}

// Reads what follows a backslash. Returns -1 if it means nothing.
static int read_escape(const char **cursor)
{
    static const char letters[] = "abfnrtve\\\"'?*", meanings[] = "\a\b\f\n\r\t\v\033\\\"'?*";
    const char *letter = **cursor ? strchr(letters, **cursor) : NULL;
    if (letter) {
        ++*cursor;
        return meanings[letter - letters];
    }
    bool is_hex = **cursor == 'x';
    char digits[4] = "";
    size_t count = strspn(*cursor + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567");
    count = count < 3U - is_hex ? count : 3U - is_hex;
    memcpy(digits, *cursor + is_hex, count);
    *cursor += is_hex + count;
    return count ? (int)(strtoul(digits, NULL, is_hex ? 16 : 8) & 0xff) : -1;
}

static struct error *read_string(struct token_reader *reader, struct lexeme *lexeme)
{
    scoped_strbuf pattern = {0};
    for (reader->at++; *reader->at != '"';) {
        size_t at = (size_t)(reader->at - reader->source->text);
        if (!*reader->at)
            return lexer_error(reader->source, lexeme->at, "this string has no closing quote");
        if (*reader->at++ != '\\') {
            strbuf_add_char(&pattern, reader->at[-1]);
            continue;
        }
        int character = read_escape(&reader->at);
        if (character <= 0)
            return error_hint(lexer_error(reader->source, at, "a string cannot hold this escape"),
                              "write \\\\ for a backslash, and \\* for a star");
        if (character == '*' || character == '\\')
            strbuf_add_char(&pattern, '\\');
        strbuf_add_char(&pattern, (char)character);
    }
    reader->at++;
    lexeme->kind = LEXEME_STRING;
    lexeme->text = arena_strdup(reader->arena, strbuf_text(&pattern));
    return NULL;
}

static struct error *read_character(struct token_reader *reader, struct lexeme *lexeme)
{
    const char *at = reader->at + 1;
    int character = *at ? (unsigned char)*at++ : -1;
    if (character == '\\')
        character = read_escape(&at);
    if (character < 0 || *at != '\'')
        return error_hint(lexer_error(reader->source, lexeme->at, "this is not one character"),
                          "a string goes in double quotes");
    reader->at = at + 1;
    lexeme->kind = LEXEME_INTEGER;
    lexeme->number = (uint64_t)(int64_t)(char)character;
    return NULL;
}

static void read_name(struct token_reader *reader, struct lexeme *lexeme)
{
    lexeme->kind = *reader->at == '$' ? LEXEME_VARIABLE : LEXEME_NAME;
    const char *at = reader->at + 1;
    if (strncmp(reader->at, "$ctx.", strlen("$ctx.")) == 0)
        at = reader->at + strlen("$ctx.");
    while (is_name_char(*at) || (at[0] == ':' && at[1] == ':' && is_name_char(at[2])))
        at += *at == ':' ? 2 : 1;
    reader->at = at;
}

static struct error *read_sign(struct token_reader *reader, struct lexeme *lexeme)
{
    static const char *const pairs[] = {"&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "->"};
    lexeme->kind = LEXEME_SIGN;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strncmp(reader->at, pairs[i], 2) == 0) {
            reader->at += 2;
            return NULL;
        }
    }
    if (*reader->at == '=')
        return error_hint(lexer_error(reader->source, lexeme->at, "'=' is not an operator"),
                          "compare with ==");
    if (!strchr("()[]:.+-*/%!~&|^<>", *reader->at))
        return lexer_error(reader->source, lexeme->at, "this character has no meaning here");
    reader->at++;
    return NULL;
}

static struct error *read_lexeme(struct token_reader *reader, struct lexeme *lexeme)
{
    const char *at = reader->at;
    if (isdigit((unsigned char)at[at[0] == '.']))
        return read_number(reader, lexeme);
    if (*at == '"')
        return read_string(reader, lexeme);
    if (*at == '\'')
        return read_character(reader, lexeme);
    if (!is_name_char(*at) && *at != '$')
        return read_sign(reader, lexeme);
    read_name(reader, lexeme);
    return NULL;
}

struct error *lexer_read(struct arena *arena, const struct expr_source *source, size_t start,
                         struct lexemes *lexemes)
{
    struct token_reader reader = {arena, source, source->text + start};
    for (;;) {
        const char *first = reader.at += strspn(reader.at, " \t\r\n");
        struct lexeme lexeme = {.kind = LEXEME_END, .at = (size_t)(first - source->text)};
        if (*first)
            TRY(read_lexeme(&reader, &lexeme));
        if (!lexeme.text)
            lexeme.text = arena_strndup(arena, first, (size_t)(reader.at - first));
        vec_push(lexemes, lexeme);
        if (!*first)
            return NULL;
    }
}
