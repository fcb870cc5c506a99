#include "plan/tokens.h"

#include "base/strbuf.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

struct reader {
    struct arena *arena;
    const struct source *source;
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

struct error *source_error(const struct source *source, size_t at, const char *format, ...)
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

static struct error *read_number(struct reader *reader, struct token *token)
{
    const char *start = reader->at;
    bool is_binary = strncasecmp(start, "0b", 2) == 0 && isdigit((unsigned char)start[2]);
    char *end, *real_end;
    double real = strtod(start, &real_end);
    errno = 0;
    token->kind = TOKEN_INTEGER;
    token->number = is_binary ? strtoull(start + 2, &end, 2) : strtoull(start, &end, 0);
    bool is_too_large = errno;
    if (real_end > end && start + strspn(start, "0123456789") != real_end) {
        token->kind = TOKEN_FLOAT;
        end = real_end;
        if (*end == 'f' || *end == 'F')
            real = (float)real;
        end += *end && strchr("fFlL", *end);
        memcpy(&token->number, &real, sizeof real);
    } else if (is_too_large) {
        return source_error(reader->source, token->at, "the number does not fit in 64 bits");
    } else {
        end += strspn(end, "uUlL");
    }
    if (is_name_char(*end) || *end == '.')
        return source_error(reader->source, token->at, "this is not a number");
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

static struct error *read_string(struct reader *reader, struct token *token)
{
    scoped_strbuf pattern = {0};
    for (reader->at++; *reader->at != '"';) {
        size_t at = (size_t)(reader->at - reader->source->text);
        if (!*reader->at)
            return source_error(reader->source, token->at, "this string has no closing quote");
        if (*reader->at++ != '\\') {
            strbuf_add_char(&pattern, reader->at[-1]);
            continue;
        }
        int character = read_escape(&reader->at);
        if (character <= 0)
            return error_hint(source_error(reader->source, at, "a string cannot hold this escape"),
                              "write \\\\ for a backslash, and \\* for a star");
        if (character == '*' || character == '\\')
            strbuf_add_char(&pattern, '\\');
        strbuf_add_char(&pattern, (char)character);
    }
    reader->at++;
    token->kind = TOKEN_STRING;
    token->text = arena_strdup(reader->arena, strbuf_text(&pattern));
    return NULL;
}

static struct error *read_character(struct reader *reader, struct token *token)
{
    const char *at = reader->at + 1;
    int character = *at ? (unsigned char)*at++ : -1;
    if (character == '\\')
        character = read_escape(&at);
    if (character < 0 || *at != '\'')
        return error_hint(source_error(reader->source, token->at, "this is not one character"),
                          "a string goes in double quotes");
    reader->at = at + 1;
    token->kind = TOKEN_INTEGER;
    token->number = (uint64_t)(int64_t)(char)character;
    return NULL;
}

static void read_name(struct reader *reader, struct token *token)
{
    token->kind = *reader->at == '$' ? TOKEN_VARIABLE : TOKEN_NAME;
    const char *at = reader->at + 1;
    if (strncmp(reader->at, "$ctx.", strlen("$ctx.")) == 0)
        at = reader->at + strlen("$ctx.");
    while (is_name_char(*at) || (at[0] == ':' && at[1] == ':' && is_name_char(at[2])))
        at += *at == ':' ? 2 : 1;
    reader->at = at;
}

static struct error *read_sign(struct reader *reader, struct token *token)
{
    static const char *const pairs[] = {"&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "->"};
    token->kind = TOKEN_SIGN;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strncmp(reader->at, pairs[i], 2) == 0) {
            reader->at += 2;
            return NULL;
        }
    }
    if (*reader->at == '=')
        return error_hint(source_error(reader->source, token->at, "'=' is not an operator"),
                          "compare with ==");
    if (!strchr("()[]:.+-*/%!~&|^<>", *reader->at))
        return source_error(reader->source, token->at, "this character has no meaning here");
    reader->at++;
    return NULL;
}

static struct error *read_token(struct reader *reader, struct token *token)
{
    const char *at = reader->at;
    if (isdigit((unsigned char)at[at[0] == '.']))
        return read_number(reader, token);
    if (*at == '"')
        return read_string(reader, token);
    if (*at == '\'')
        return read_character(reader, token);
    if (!is_name_char(*at) && *at != '$')
        return read_sign(reader, token);
    read_name(reader, token);
    return NULL;
}

struct error *tokens_read(struct arena *arena, const struct source *source, size_t start,
                          struct tokens *tokens)
{
    struct reader reader = {arena, source, source->text + start};
    for (;;) {
        const char *first = reader.at += strspn(reader.at, " \t\r\n");
        struct token token = {.kind = TOKEN_END, .at = (size_t)(first - source->text)};
        if (*first)
            TRY(read_token(&reader, &token));
        if (!token.text)
            token.text = arena_strndup(arena, first, (size_t)(reader.at - first));
        vec_push(tokens, token);
        if (!*first)
            return NULL;
    }
}
