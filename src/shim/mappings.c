#include "shim/mappings.h"

#include "base/file.h"
#include "match/normalize.h"
#include "match/whitelist.h"

#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20 };

// As a parameter would be compared, but with no qualifier or tag.
static const char *make_key(struct arena *arena, const char *type)
{
    static const char *const unsaid[] = {"const", "volatile", "struct", "class", "union", "enum"};
    scoped_strbuf bare = {0}, key = {0};
    strbuf_add(&bare, "f(");
    type += strspn(type, ":");
    for (size_t length; *type; type += length) {
        for (length = 1; normalize_is_word_char(*type) && normalize_is_word_char(type[length]);)
            length++;
        bool is_said = true;
        for (size_t i = 0; i < COUNT_OF(unsaid); i++)
            is_said &= strlen(unsaid[i]) != length || strncmp(type, unsaid[i], length) != 0;
        if (is_said)
            strbuf_add_bytes(&bare, type, length);
    }
    strbuf_add(&bare, ")");
    normalize_canonical(bare.bytes, &key);
    return arena_strdup(arena, strbuf_text(&key));
}

static char *trim(char *text, const char *trailing)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && strchr(trailing, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

// Both sides go into source code, where they must stay one name each.
static bool is_name(const char *text)
{
    if (!normalize_is_word_char(text[strspn(text, ":")]))
        return false;
    int depth = 0;
    for (; *text && depth >= 0; text++) {
        depth += (*text == '<' || *text == '(') - (*text == '>' || *text == ')');
        if (!normalize_is_word_char(*text) && !strchr(depth ? " :<>()*&,[]-" : " :>)*", *text))
            return false;
    }
    return !depth;
}

static struct error *parse_line(char *line, struct arena *arena, size_t number,
                                struct mappings *mappings)
{
    whitelist_blank_out(line);
    line[strcspn(line, "#")] = '\0';
    *(strstr(line, "//") ?: line + strlen(line)) = '\0';
    line = trim(line, " ;,");
    if (!*line)
        return NULL;
    const char *whole = arena_strdup(arena, line);
    char *sign = strchrnul(line, '=');
    const char *formatter = trim(sign + (*sign != '\0'), " ");
    *sign = '\0';
    const char *type = trim(line, " &");
    if (!is_name(type) || !is_name(formatter))
        return error_hint(error_new("'%s' is not TYPE = FORMATTER", whole),
                          "write one a line, such as 'geo::Point = ostream'");
    struct formatter_mapping mapping = {arena_strdup(arena, type), arena_strdup(arena, formatter),
                                        make_key(arena, type), .line = number};
    vec_each (other, mappings)
        if (strcmp(other->key, mapping.key) == 0)
            return strcmp(other->formatter, formatter) == 0
                       ? NULL
                       : error_new("%s has a formatter already, on line %zu", type, other->line);
    vec_push(mappings, mapping);
    return NULL;
}

struct error *mappings_read(const char *path, struct arena *arena, struct mappings *mappings)
{
    scoped_strbuf bytes = {0}, text = {0};
    TRY(file_read(path, MAX_FILE_BYTES, &bytes));
    if (!whitelist_decode(strbuf_text(&bytes), bytes.length, &text))
        return error_hint(error_new("%s is not a text file", path),
                          "write one TYPE = FORMATTER a line");
    size_t number = 1;
    for (char *rest = text.bytes; rest && *rest; number++)
        TRY(parse_line(whitelist_next_line(&rest), arena, number, mappings), "%s:%zu", path,
            number);
    return NULL;
}

struct formatter_mapping *mappings_find(const struct mappings *mappings, const struct type *type)
{
    scoped_arena arena = {0};
    for (; type && type->kind != TYPE_REFERENCE; type = type->target) {
        scoped_strbuf name = {0};
        type_print(type, NULL, &name);
        const char *key = make_key(&arena, strbuf_text(&name));
        vec_each (mapping, mappings) {
            if (strcmp(mapping->key, key) == 0 && type->kind != TYPE_QUALIFIED) {
                mapping->matched = type;
                return mapping;
            }
        }
        if (type->kind != TYPE_TYPEDEF && type->kind != TYPE_QUALIFIED)
            break;
    }
    return NULL;
}

struct formatter_mapping *mappings_find_class(const struct mappings *mappings, const char *name)
{
    scoped_arena arena = {0};
    const char *key = make_key(&arena, name);
    vec_each (mapping, mappings) {
        const char *own = mapping->is_used ? type_strip(mapping->matched)->name : NULL;
        if (own && strcmp(make_key(&arena, own), key) == 0)
            return mapping;
    }
    return NULL;
}

bool mapping_is_ostream(const struct formatter_mapping *mapping)
{
    return !strcmp(mapping->formatter, "ostream") || !strcmp(mapping->formatter, "std::ostream");
}
