#include "match/whitelist.h"

#include "base/file.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdefABCDEF";

static const char *shown_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

struct error *whitelist_read(const char *path, struct strbuf *contents)
{
    if (strcmp(path, "-") == 0)
        return file_read_fd(STDIN_FILENO, shown_name(path), MAX_WHITELIST_BYTES, contents);
    return file_read(path, MAX_WHITELIST_BYTES, contents);
}

// PowerShell's `>` and Notepad's "Unicode" write UTF-16.
bool whitelist_decode(const char *bytes, size_t length, struct strbuf *text)
{
    if (length < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0)) {
        strbuf_add_bytes(text, bytes, length);
        return !memchr(bytes, 0, length);
    }
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * length;
    char *in = (char *)bytes, *out = strbuf_extend(text, room);
    bool is_valid = iconv(converter, &in, &length, &out, &room) != (size_t)-1;
    iconv_close(converter);
    strbuf_truncate(text, text->length - room);
    return is_valid && strlen(text->bytes) == text->length;
}

// Turns all that looks like a space into one: editors and web pages leave several kinds.
void whitelist_blank_out(char *line)
{
    static const char *const blanks[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b",
                                         "\t",           "\f",       "\x1a"};
    for (; *line; line++)
        for (size_t i = 0; i < COUNT_OF(blanks); i++)
            if (*line == *blanks[i] && strncmp(line, blanks[i], strlen(blanks[i])) == 0)
                memset(line, ' ', strlen(blanks[i]));
}

// A comment starts a line or follows a space; in `{lambda()#1}` the sign is part of the name.
static char *strip(char *line)
{
    whitelist_blank_out(line);
    line += strspn(line, " ");
    for (char *at = line; *at; at++)
        if ((at == line || at[-1] == ' ') && (*at == '#' || (at[0] == '/' && at[1] == '/')))
            at[0] = '\0';
    size_t length = strlen(line);
    while (length && strchr(" ,;", line[length - 1]) && !strstr(line, "operator,"))
        length--;
    while (length && line[length - 1] == ' ')
        length--;
    if (length > 1 && (*line == '"' || *line == '\'') && line[length - 1] == *line) {
        line++;
        length -= 2;
    }
    line[length] = '\0';
    return line;
}

static bool is_type_letter(const char *at)
{
    return (isalpha((unsigned char)*at) || *at == '?' || *at == '_') && (at[1] == ' ' || !at[1]);
}

static char *skip_number(char *at)
{
    size_t digits = strspn(at, hex_digits);
    bool is_number = at[digits] == ' ' && (digits > 1 || isdigit((unsigned char)*at));
    return is_number ? at + digits + strspn(at + digits, " ") : at;
}

// Returns the name in "[FILE:][ADDRESS [SIZE]] TYPE NAME" or in POSIX's "NAME TYPE ADDRESS [SIZE]",
// or NULL if the line is neither.
static char *split_nm_line(char *line, char *type)
{
    size_t first = strcspn(line, " ");
    if (!line[first])
        return NULL;
    char *colon = memrchr(line, ':', first);
    char *start = colon ? colon + 1 : line;
    char *at = skip_number(skip_number(start + strspn(start, " ")));
    // In POSIX's form, a name such as "add" would pass for an address.
    if (is_type_letter(at) && !isdigit((unsigned char)at[at[1] ? 2 : 1]) &&
        (at != start || (!colon && at[1] && !strchr("*&", at[2])))) {
        *type = *at;
        return at + 1 + strspn(at + 1, " ");
    }
    at = line + first + 1;
    if (!is_type_letter(at) || at[1 + strspn(at + 1, " 0123456789abcdef")])
        return NULL;
    *type = *at;
    line[first] = '\0';
    return line;
}

static struct error *parse_line(struct pattern_store *store, char *line, struct pattern **pattern)
{
    char type;
    const char *name = split_nm_line(line, &type);
    if (name) {
        if (*name && strchr("TtWi", type)) {
            *pattern = pattern_literal(store, name);
            (*pattern)->is_from_nm = true;
        } else if (*name && strchr("BbDdGgRrSsVu", type) && !store->data_count++) {
            store->first_data = arena_strdup(store->arena, name);
        }
        return NULL;
    }
    bool is_heading = *line && line[strlen(line) - 1] == ':'; // nm names each of several files
    return *line && !is_heading ? pattern_parse(store, line, pattern) : NULL;
}

char *whitelist_next_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    size_t returns = strspn(end, "\r");
    *rest = end[returns] == '\n' ? end + returns + 1 : end + (*end != '\0');
    *end = '\0';
    return line;
}

struct error *whitelist_parse(struct pattern_store *store, const char *path, const char *bytes,
                              size_t length, struct patterns *patterns)
{
    path = shown_name(path);
    scoped_strbuf text = {0};
    if (!whitelist_decode(bytes, length, &text))
        return error_hint(
            error_new("%s is not a text file", path),
            "list one function a line; 'nm -D --defined-only FILE' prints such a list");
    scoped_map seen = {0};
    size_t number = 1;
    for (char *rest = text.bytes; rest && *rest; number++) {
        char *line = whitelist_next_line(&rest);
        struct pattern *pattern = NULL;
        TRY(parse_line(store, strip(line), &pattern), "%s:%zu", path, number);
        if (!pattern || map_get_text(&seen, pattern->text))
            continue;
        map_put_text(&seen, pattern->text, pattern);
        pattern->origin = arena_format(store->arena, "%s:%zu", path, number);
        vec_push(patterns, pattern);
    }
    if (!seen.count)
        return error_hint(error_new("%s lists no function", path),
                          "list one a line; for a stripped library, nm needs -D");
    return NULL;
}
