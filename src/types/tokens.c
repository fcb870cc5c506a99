#include "types/tokens.h"

#include <ctype.h>
#include <string.h>

enum { LOOKAHEAD = 4 };

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           character & 0x80;
}

static const char *after(const char *text, const char *end)
{
    const char *found = strstr(text, end);
    return found ? found + strlen(end) : text + strlen(text);
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f\v");
        if (at[0] == '#' || (at[0] == '/' && at[1] == '/'))
            at = after(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = after(at + 2, "*/");
        else
            return at;
    }
}

static const char *token_end(const char *at)
{
    static const char *const long_ones[] = {"...", "::", "->", "&&"};
    if (at[0] == 'R' && at[1] == '"') {
        scoped_free char *end = xformat(")%.*s\"", (int)strcspn(at + 2, "("), at + 2);
        return after(at, end);
    }
    if (is_word_character(*at)) {
        bool is_number = isdigit((unsigned char)*at);
        while (is_word_character(*at) || (is_number && (*at == '.' || *at == '\'')))
            at++;
        return at;
    }
    if (*at == '"' || *at == '\'') {
        char quote = *at++;
        while (*at && *at != quote)
            at += at[0] == '\\' && at[1] ? 2 : 1;
        return at + (*at != '\0');
    }
    for (size_t i = 0; i < COUNT_OF(long_ones); i++)
        if (strncmp(at, long_ones[i], strlen(long_ones[i])) == 0)
            return at + strlen(long_ones[i]);
    return at + 1;
}

void tokens_read(const char *text, struct tokens *tokens)
{
    for (const char *at = skip_blanks(text); *at;) {
        const char *end = token_end(at);
        vec_push(tokens, (struct token){at, (size_t)(end - at)});
        at = skip_blanks(end);
    }
    for (int i = 0; i < LOOKAHEAD; i++)
        vec_push(tokens, (struct token){0});
}

bool token_is(const struct token *token, const char *text)
{
    return token->text && token->length == strlen(text) &&
           memcmp(token->text, text, token->length) == 0;
}

bool token_is_among(const struct token *token, const char *words)
{
    for (const char *at = words; token->text && (at = strchr(at, ' ')); at++)
        if (strncmp(at + 1, token->text, token->length) == 0 && at[token->length + 1] == ' ')
            return true;
    return false;
}

bool token_is_word(const struct token *token)
{
    return token->text && is_word_character(token->text[0]) &&
           !isdigit((unsigned char)token->text[0]);
}

const struct token *token_skip_group(const struct token *open)
{
    // A `<` may be an operator, so it counts only where the group is opened by one.
    bool is_angle = token_is(open, "<");
    int depth = 0, angles = 0;
    const struct token *at = open;
    do {
        if (!at->text || (is_angle && !depth && token_is(at, ";")))
            return at;
        depth += token_is_among(at, " ( [ { ") - token_is_among(at, " ) ] } ");
        if (is_angle && !depth)
            angles += token_is(at, "<") - token_is(at, ">");
        at++;
    } while (depth > 0 || (depth == 0 && angles > 0));
    return at;
}

void token_append(const struct token *token, struct strbuf *text)
{
    strbuf_add_bytes(text, token->text, token->length);
    // Operators such as << are two tokens here, and must stay together.
    if (token[1].text != token->text + token->length)
        strbuf_add_char(text, ' ');
}
