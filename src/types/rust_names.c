#include "types/rust_names.h"

#include "types/dwarf.h"

#include <ctype.h>
#include <string.h>

struct generic_argument {
    const char *parameter; // NULL for a constant
    const char *text;
    size_t length;
    bool is_placed;
};

struct generic_arguments {
    VEC_OF(struct generic_argument);
};

static int nesting_step(const char *at)
{
    return (strchr("<([", *at) != NULL) - (strchr(">)]", *at) && at[-1] != '-');
}

// Splits "get<u8, 2, (u16, char)>".
static void read_arguments(const char *name, struct generic_arguments *arguments)
{
    const char *start = strchr(name, '<');
    int depth = 0;
    for (const char *at = start ? ++start : ""; *at && depth >= 0; at++) {
        depth += nesting_step(at);
        if (depth >= 0 && (depth > 0 || *at != ','))
            continue;
        start += strspn(start, " ");
        vec_push(arguments,
                 (struct generic_argument){.text = start, .length = (size_t)(at - start)});
        start = at + 1;
    }
}

static bool is_constant(const char *text)
{
    static const char *const starts[] = {"-", "{CONST", "true,", "true>", "false,", "false>"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return isdigit((unsigned char)*text);
}

// DWARF lists the parameters that are types, in their order.
static void name_parameters(Dwarf_Die *function, struct generic_arguments *arguments)
{
    Dwarf_Die origin = die_origin(function);
    size_t next = 0;
    die_each_child (child, &origin) {
        if (dwarf_tag(child) != DW_TAG_template_type_parameter)
            continue;
        while (next < arguments->count && is_constant(arguments->items[next].text))
            next++;
        if (next < arguments->count)
            arguments->items[next++].parameter = die_text(child, DW_AT_name);
    }
}

// A symbol has `_` for each constant.
static struct generic_argument *find_argument(struct generic_arguments *arguments, const char *word,
                                              size_t length)
{
    size_t constants = 0;
    struct generic_argument *constant = NULL;
    vec_each (argument, arguments) {
        const char *parameter = argument->parameter;
        if (parameter && strlen(parameter) == length && strncmp(parameter, word, length) == 0)
            return argument;
        if (is_constant(argument->text) && !constants++)
            constant = argument;
    }
    return length == 1 && *word == '_' && constants == 1 ? constant : NULL;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static void substitute(const char *name, struct generic_arguments *arguments, struct strbuf *text)
{
    for (const char *at = name; *at;) {
        size_t length = word_length(at);
        bool is_alone = length && at > name && at[-1] != ':' && at[length] != ':';
        struct generic_argument *argument = is_alone ? find_argument(arguments, at, length) : NULL;
        length += !length;
        if (argument) {
            strbuf_add_bytes(text, argument->text, argument->length);
            argument->is_placed = true;
        } else {
            strbuf_add_bytes(text, at, length);
        }
        at += length;
    }
}

static void append_unplaced(const struct generic_arguments *arguments, struct strbuf *text)
{
    size_t count = 0;
    vec_each (argument, arguments) {
        if (argument->is_placed)
            continue;
        strbuf_add(text, count++ ? ", " : "<");
        strbuf_add_bytes(text, argument->text, argument->length);
    }
    if (count)
        strbuf_add_char(text, '>');
}

const char *rust_names_instance(struct debug_info *info, struct arena *arena, uint64_t address,
                                const char *symbol, const struct demangled *demangled)
{
    const char *name = demangled->name;
    // The symbols of drop_in_place have their type.
    if (demangled->language != NAME_RUST || strncmp(symbol, "_Z", 2) != 0 || !*name ||
        name[strlen(name) - 1] == '>')
        return name;
    if (demangled->clone_suffix)
        symbol = arena_strndup(arena, symbol, strlen(symbol) - strlen(demangled->clone_suffix));
    Dwarf_Die *function = units_find_function(info, address, symbol);
    const char *described = function ? die_text(function, DW_AT_linkage_name) : NULL;
    const char *instance = function ? die_text(function, DW_AT_name) : NULL;
    if (!described || !instance || strcmp(described, symbol) != 0 || !strchr(instance, '<'))
        return name;

    scoped_vec struct generic_arguments arguments = {0};
    scoped_strbuf text = {0};
    read_arguments(instance, &arguments);
    name_parameters(function, &arguments);
    substitute(name, &arguments, &text);
    append_unplaced(&arguments, &text);
    return arena_strdup(arena, strbuf_text(&text));
}
