#include "match/normalize.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NESTING = 128 };

bool normalize_is_word_char(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (unsigned char)character >= 0x80;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (normalize_is_word_char(at[length]))
        length++;
    return length;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_word(const char *at, const char *word)
{
    return starts_with(at, word) && !normalize_is_word_char(at[strlen(word)]);
}

static void add_word(struct strbuf *text, const char *word, size_t length)
{
    if (text->length && normalize_is_word_char(text->bytes[text->length - 1]) &&
        normalize_is_word_char(*word))
        strbuf_add_char(text, ' ');
    strbuf_add_bytes(text, word, length);
}

static void add_text(struct strbuf *text, const char *word)
{
    add_word(text, word, strlen(word));
}

void normalize_tighten(const char *name, struct strbuf *text)
{
    while (*(name += strspn(name, " \t"))) {
        size_t length = strcspn(name, " \t");
        add_word(text, name, length);
        name += length;
    }
}

size_t normalize_operator_length(const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "()", "[]", "->", "<<",
                                        ">>",  "<=",  ">=",  "*=",  "<",  ">",  "*",  ","};
    if (!is_word(at, "operator"))
        return 0;
    size_t length = strlen("operator");
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(at + length, signs[i]))
            return length + strlen(signs[i]);
    return length;
}

// The length of the word, operator or single sign at `at`.
static size_t token_length(const char *at)
{
    size_t length = normalize_operator_length(at);
    if (!length)
        length = word_length(at);
    return length ? length : 1;
}

void normalize_without_templates(const char *name, struct strbuf *text)
{
    unsigned depth = 0;
    for (size_t length; *name; name += length) {
        length = token_length(name);
        if (*name == '<')
            depth++;
        else if (*name == '>' && depth)
            depth--;
        else if (starts_with(name, "::<"))
            length = strlen("::");
        else if (!depth)
            strbuf_add_bytes(text, name, length);
    }
}

void normalize_rust_path(const char *name, struct strbuf *text)
{
    if (*name != '<') {
        normalize_without_templates(name, text);
        return;
    }
    scoped_free char *type = xstrndup(name + 1, strcspn(name + 1, "<> "));
    strbuf_add(text, type);
    normalize_without_templates(name, text);
}

const char *normalize_find_parameters(const char *name)
{
    const char *last = NULL;
    unsigned depth = 0;
    for (const char *at = name; *at; at += token_length(at)) {
        if (*at == '(' && !depth)
            last = at;
        else if ((*at == ':' || *at == '.') && !depth)
            last = NULL;
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at) && depth)
            depth--;
    }
    return last == name ? NULL : last;
}

const char *normalize_skip_scope(const char *name)
{
    unsigned depth = 0;
    for (const char *at = name; *at; at += token_length(at)) {
        if (!depth && normalize_operator_length(at)) // a type may follow, as in `operator a::B`
            break;
        if (!depth && starts_with(at, "::"))
            return at + strlen("::");
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at) && depth)
            depth--;
    }
    return NULL;
}

static const char *skip_noise(const char *at)
{
    static const char *const noise[] = {"(anonymous namespace)::",
                                        "__cxx11::",
                                        "__1::",
                                        "struct ",
                                        "class ",
                                        "union ",
                                        "enum ",
                                        " "};
    for (const char *before = NULL; at != before;) {
        before = at;
        if (starts_with(at, "[abi:") && strchr(at, ']'))
            at = strchr(at, ']') + 1;
        for (size_t i = 0; i < COUNT_OF(noise); i++)
            if (*at == *noise[i] && starts_with(at, noise[i]))
                at += strlen(noise[i]);
    }
    return at;
}

// Reads `long unsigned int`, `size_t` and their like, and says how a demangler writes them.
static const char *read_integer_type(const char **cursor)
{
    static const char *const typedefs[][2] = {
        {"size_t", "unsigned long"},    {"ssize_t", "long"},
        {"ptrdiff_t", "long"},          {"intptr_t", "long"},
        {"uintptr_t", "unsigned long"}, {"int8_t", "signed char"},
        {"uint8_t", "unsigned char"},   {"int16_t", "short"},
        {"uint16_t", "unsigned short"}, {"int32_t", "int"},
        {"uint32_t", "unsigned int"},   {"int64_t", "long"},
        {"uint64_t", "unsigned long"},
    };
    const char *at = *cursor + (starts_with(*cursor, "std::") ? strlen("std::") : 0);
    for (size_t i = 0; i < COUNT_OF(typedefs); i++) {
        if (*at == *typedefs[i][0] && is_word(at, typedefs[i][0])) {
            *cursor = at + strlen(typedefs[i][0]);
            return typedefs[i][1];
        }
    }

    static const char *const names[][2] = {{"int", "unsigned int"},
                                           {"long", "unsigned long"},
                                           {"long long", "unsigned long long"},
                                           {"short", "unsigned short"}};
    enum { LONG_LONG = 2, SHORT = 3 };
    size_t size = 0;
    bool is_unsigned = false;
    for (at = *cursor;; at += word_length(at), at += *at == ' ') {
        if (is_word(at, "long") && size < LONG_LONG)
            size++;
        else if (is_word(at, "short"))
            size = SHORT;
        else if (is_word(at, "unsigned"))
            is_unsigned = true;
        else if (!is_word(at, "int") && !is_word(at, "signed"))
            break;
    }
    if (at == *cursor || is_word(at, "char") || is_word(at, "double") || is_word(at, "__int128"))
        return NULL;
    *cursor = at;
    return names[size][is_unsigned];
}

static bool is_type_keyword(const char *at)
{
    static const char *const keywords[] = {"const",  "volatile", "char",     "double",  "__int128",
                                           "signed", "unsigned", "_Complex", "noexcept"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (is_word(at, keywords[i]))
            return true;
    return false;
}

static bool is_default_argument(const char *argument)
{
    static const char *const defaults[] = {"std::allocator<", "std::char_traits<",
                                           "std::less<",      "std::default_delete<",
                                           "std::hash<",      "std::equal_to<"};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (starts_with(argument, defaults[i]))
            return true;
    return false;
}

// Turns the `basic_string<char>` that the text ends in into `string`, and the streams likewise.
static void shorten_basic(struct strbuf *text, size_t list_start)
{
    size_t start = list_start;
    while (start && normalize_is_word_char(text->bytes[start - 1]))
        start--;
    if (strcmp(text->bytes + list_start, "<char>") != 0 ||
        !starts_with(text->bytes + start, "basic_"))
        return;
    size_t cut = strlen("basic_");
    memmove(text->bytes + start, text->bytes + start + cut, list_start - start - cut);
    strbuf_truncate(text, list_start - cut);
}

static const char *read_list(const char *at, unsigned depth, struct strbuf *text);

// One parameter or template argument.
static const char *read_item(const char *at, bool is_parameter, unsigned depth, struct strbuf *text)
{
    at = skip_noise(at);
    bool owes_const = is_word(at, "const");
    at = skip_noise(at + (owes_const ? strlen("const") : 0));
    const char *integer = read_integer_type(&at);
    if (integer)
        add_text(text, integer);
    bool has_type = integer;
    for (at = skip_noise(at);; at = skip_noise(at)) {
        if (owes_const && strchr("*&([,)>", *at)) {
            add_text(text, "const");
            owes_const = false;
        }
        if (strchr(",)>", *at))
            return at;
        if (*at == '(' || *at == '<') {
            at = read_list(at, depth + 1, text);
            continue;
        }
        size_t length = token_length(at);
        bool is_name = is_parameter && has_type && normalize_is_word_char(*at) &&
                       !is_type_keyword(at) && strchr(",)", at[length]);
        if (!is_name)
            add_word(text, at, length);
        has_type = normalize_is_word_char(*at) || (has_type && *at != ':');
        at += length;
    }
}

static const char *read_list(const char *at, unsigned depth, struct strbuf *text)
{
    if (depth > MAX_NESTING) {
        strbuf_add(text, at);
        return at + strlen(at);
    }
    size_t list_start = text->length;
    bool is_parameters = *at == '(';
    do {
        size_t start = text->length;
        strbuf_add_char(text, *at);
        at = read_item(at + 1, is_parameters, depth, text);
        if (!is_parameters && start != list_start && is_default_argument(text->bytes + start + 1))
            strbuf_truncate(text, start);
    } while (*at == ',');
    if (strcmp(text->bytes + list_start, "(void") == 0)
        strbuf_truncate(text, list_start + 1);
    if (*at)
        strbuf_add_char(text, *at++);
    shorten_basic(text, list_start);
    return at;
}

// A demangler says "thunk to" and "function for" of code that the compiler made up.
static const char *skip_result_type(const char *name)
{
    const char *parameters = normalize_find_parameters(name);
    if (!parameters || strstr(name, " thunk to ") || strstr(name, " for "))
        return name;
    const char *start = name;
    unsigned depth = 0;
    for (const char *at = name; at < parameters; at += token_length(at)) {
        if (!depth && at > name && strchr(" *&>", at[-1]) && normalize_is_word_char(*at))
            start = at;
        if (!depth && (normalize_operator_length(at) || (*at == '(' && at > name && at[-1] != ':')))
            break;
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at) && depth)
            depth--;
    }
    return start;
}

void normalize_canonical(const char *name, struct strbuf *text)
{
    if (!strpbrk(name, " \t(<[") && !strstr(name, "::__")) {
        strbuf_add(text, name);
        return;
    }
    scoped_strbuf tight = {0};
    normalize_tighten(name, &tight);
    const char *at = skip_result_type(strbuf_text(&tight));
    while (*(at = skip_noise(at))) {
        if (*at == '(' || *at == '<') {
            at = read_list(at, 0, text);
        } else if (starts_with(at, "::<") && !starts_with(at, "::<impl ")) {
            at += strlen("::"); // Rust's "largest::<i32>"
        } else {
            add_word(text, at, token_length(at));
            at += token_length(at);
        }
    }
}

void normalize_go_name(const char *name, struct strbuf *text)
{
    for (int depth = 0; *name && strcmp(name, ".abi0") != 0; name++) {
        depth += *name == '[';
        if (!depth)
            strbuf_add_char(text, *name);
        depth -= *name == ']';
    }
}
