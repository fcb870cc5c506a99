#include "match/pattern.h"

#include "base/file.h"
#include "match/normalize.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool pattern_parse_number(const char *text, uint64_t *number)
{
    enum { NM_DIGITS = 16 };
    if (!isdigit((unsigned char)*text))
        return false;
    bool is_nm = strlen(text) == NM_DIGITS && strspn(text, "0123456789abcdefABCDEF") == NM_DIGITS;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, is_nm ? 16 : 0);
    return !*end && !errno;
}

const char *pattern_find_separator(const char *text)
{
    bool is_in_brackets = false;
    for (const char *at = text; *at; at++) {
        if (*at == '[' || *at == ']')
            is_in_brackets = *at == '[';
        if (*at != ':' || is_in_brackets)
            continue;
        if (at[1] != ':' || at[2] == ':')
            return at;
        at++;
    }
    return NULL;
}

struct object_name *pattern_object(struct pattern_store *store, const char *text, size_t length)
{
    struct object_name *object = map_get_bytes(&store->objects, text, length);
    if (object)
        return object;
    object = arena_new(store->arena, struct object_name);
    object->text = arena_strndup(store->arena, text, length);
    // /proc lists a process's files with their symbolic links resolved.
    scoped_free char *command = file_find_command(object->text);
    scoped_free char *path = realpath(command ? command : object->text, NULL);
    object->real_path = path ? arena_strdup(store->arena, path) : NULL;
    map_put_bytes(&store->objects, text, length, object);
    return object;
}

// "libz", "libz.so" and "libz.so.1" all name "libz.so.1.2.13".
static bool names_file(const char *text, const char *file)
{
    size_t length = strlen(text);
    if (strncmp(text, file, length) != 0)
        return fnmatch(text, file, 0) == 0;
    const char *rest = file + length;
    return !*rest || strncmp(rest, ".so", strlen(".so")) == 0 ||
           (*rest == '.' && strstr(text, ".so"));
}

static bool names_image(const struct object_name *object, const struct image *image)
{
    const struct image_facts *facts = image_facts(image);
    if (names_file(object->text, facts->name) || names_file(object->text, basename(facts->path)) ||
        (strchr(object->text, '/') && names_file(object->text, facts->path)))
        return true;
    scoped_free char *path = image_real_path(image, NULL);
    if (!path)
        return false;
    if (names_file(object->text, basename(path)) ||
        (object->real_path && strcmp(object->real_path, path) == 0))
        return true;
    // A link beside the file, as python3 is to python3.11.
    scoped_free char *link = xformat("%.*s%s", (int)(basename(path) - path), path, object->text);
    scoped_free char *linked = image_real_path(image, link);
    return linked && strcmp(linked, path) == 0;
}

bool pattern_object_matches(struct object_name *object, const struct image *image)
{
    if (object->tested != image) {
        object->tested = image;
        object->is_match = names_image(object, image);
        object->is_seen |= object->is_match;
    }
    return object->is_match;
}

bool pattern_object_matches_name(const struct object_name *object, const char *name)
{
    const char *files[] = {object->text, object->real_path};
    for (size_t i = 0; i < COUNT_OF(files) && files[i]; i++) {
        const char *file = basename(files[i]);
        // A library's file name may have more of the version than its soname.
        if (names_file(file, name) || (strstr(name, ".so") && names_file(name, file)))
            return true;
    }
    return false;
}

bool pattern_covers(const struct pattern *pattern, const struct image *image, bool is_main)
{
    return pattern->object ? pattern_object_matches(pattern->object, image)
                           : is_main || !pattern->is_main_only;
}

// In a parameter list or a template's arguments, a star after a type makes it a pointer.
static bool is_pointer_star(const char *at, unsigned depth)
{
    if (!depth)
        return false;
    if (at[-1] == '(')
        return depth > 1 || normalize_is_word_char(at[1]);
    return at[-1] != ',' && at[-1] != '<' && at[-1] != ':';
}

static bool is_literal_bracket(const char *at, unsigned depth)
{
    return depth || at[1] == ']' || strncmp(at, "[abi:", strlen("[abi:")) == 0 ||
           strncmp(at, "[clone", strlen("[clone")) == 0;
}

static const char *make_glob(struct arena *arena, const char *name)
{
    if (!strpbrk(name, "*?["))
        return NULL;
    scoped_strbuf tight = {0};
    normalize_tighten(name, &tight);
    scoped_strbuf glob = {0};
    bool has_wildcard = false;
    unsigned depth = 0;
    const char *operator_end = tight.bytes;
    for (const char *at = tight.bytes; *at; at++) {
        if (normalize_operator_length(at))
            operator_end = at + normalize_operator_length(at);
        if ((*at == '(' || *at == '<') && at >= operator_end)
            depth++;
        else if ((*at == ')' || *at == '>') && at >= operator_end && depth)
            depth--;
        bool is_sign = *at == '*' && at < operator_end && *operator_end;
        if (is_sign || (*at == '*' && is_pointer_star(at, depth)) ||
            (*at == '[' && is_literal_bracket(at, depth)))
            strbuf_add_char(&glob, '\\');
        else
            has_wildcard |= strchr("*?[", *at) != NULL;
        strbuf_add_char(&glob, *at);
    }
    return has_wildcard ? arena_strdup(arena, glob.bytes) : NULL;
}

// Cuts off the @VERSION, @@VERSION or @plt that tools print.
static void cut_version(struct pattern *pattern, char *name)
{
    char *sign = strchr(name, '@');
    if (!sign || sign == name || strchr(sign, '/'))
        return;
    const char *version = sign + strspn(sign, "@");
    pattern->version = *version && strcmp(version, "plt") != 0 ? version : NULL;
    *sign = '\0';
}

struct pattern *pattern_literal(struct pattern_store *store, const char *name)
{
    struct pattern *pattern = arena_new(store->arena, struct pattern);
    char *copy = arena_strdup(store->arena, name);
    cut_version(pattern, copy);
    pattern->text = arena_strdup(store->arena, name);
    pattern->name = copy;
    pattern->is_anchored = true;
    return pattern;
}

static char *trim(char *text)
{
    size_t length = strlen(text += strspn(text, " \t"));
    while (length && isblank((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static struct error *bad_number(const char *text)
{
    return error_hint(error_usage("'%s' is not a number", text),
                      "write it in decimal, in hex as 0x1f, or in octal as 037");
}

static struct error *split_offset(struct pattern *pattern, char *name)
{
    if (isdigit((unsigned char)*name) && !strpbrk(name, "*?[")) {
        pattern->has_offset = true;
        return pattern_parse_number(name, &pattern->offset) ? NULL : bad_number(name);
    }
    char *plus = strrchr(name, '+');
    if (plus && plus != name && isdigit((unsigned char)plus[1 + strspn(plus + 1, " ")]) &&
        !strpbrk(plus, ")>")) {
        *plus = '\0';
        pattern->has_offset = true;
        if (!pattern_parse_number(trim(plus + 1), &pattern->offset))
            return bad_number(trim(plus + 1));
    }
    cut_version(pattern, trim(name));
    pattern->is_anchored = strncmp(name, "::", strlen("::")) == 0;
    pattern->name = trim(name) + (pattern->is_anchored ? strlen("::") : 0);
    return NULL;
}

struct error *pattern_parse(struct pattern_store *store, const char *text, struct pattern **result)
{
    if (strlen(text) > MAX_PATTERN_BYTES)
        return error_usage("a pattern is longer than the limit of %d bytes", MAX_PATTERN_BYTES);
    struct pattern *pattern = arena_new(store->arena, struct pattern);
    pattern->text = arena_strdup(store->arena, text);
    const char *separator = pattern_find_separator(text);
    if (separator && separator != text)
        pattern->object = pattern_object(store, text, (size_t)(separator - text));
    TRY(split_offset(pattern, trim(arena_strdup(store->arena, separator ? separator + 1 : text))));
    if (pattern->name && !*pattern->name)
        return error_hint(error_usage("'%s' names no function", text),
                          "give a name or a glob; OBJECT:* is every function of an object");
    pattern->glob = pattern->name ? make_glob(store->arena, pattern->name) : NULL;
    pattern->is_main_only = !pattern->name && !pattern->object;
    *result = pattern;
    return NULL;
}
