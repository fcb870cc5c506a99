// The parameters and results that DWARF lists for one of Go's functions.
#include "types/dwarf_go.h"

#include <string.h>

enum { MAX_LISTED = 1024 };

struct go_dwarf_function {
    struct go_description description;
    Dwarf_Die *function;
    Dwarf_Die *dies; // of the parameters, and then of the results; zeroed for an unlisted receiver
};

static unsigned read_version(Dwarf_Die *function)
{
    Dwarf_Die root;
    const char *producer =
        dwarf_diecu(function, &root, NULL, NULL) ? die_text(&root, DW_AT_producer) : NULL;
    const char *version = producer ? strstr(producer, " go1.") : NULL;
    return version ? (unsigned)strtoul(version + strlen(" go1."), NULL, 10) : 0;
}

// A function that defers a call lists its results twice.
static void add_once(struct dies *list, Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_name);
    vec_each (other, list)
        if (name && strcmp(name, "_") != 0 && strcmp(name, die_text(other, DW_AT_name) ?: "") == 0)
            return;
    vec_push(list, *die);
}

static struct parameter read_parameter(struct debug_info *info, Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_name) ?: "_";
    // The compiler's own names start with a sign.
    bool is_made_up = strchr("~.#", *name) || strcmp(name, "_") == 0;
    return (struct parameter){.name = is_made_up ? NULL : name,
                              .type = types_of(info, die, LANGUAGE_GO),
                              .is_artificial = strcmp(name, ".dict") == 0};
}

// A method's name, "pkg.T.M" or "pkg.(*T).M", has its receiver's type. Returns that unless it is
// the type of `first`. A closure is "pkg.F.func1", and "pkg.T.M-fm" has captured its receiver.
static const struct type *find_unlisted_receiver(struct debug_info *info, const char *name,
                                                 Dwarf_Die *first)
{
    const char *method = strrchr(name, '.'), *dot = strchr(strrchr(name, '/') ?: name, '.');
    if (!dot || method == dot || strchr(name, '[') || strchr(method, '-') ||
        strncmp(method, ".func", strlen(".func")) == 0)
        return NULL;
    bool is_pointer = strncmp(dot, ".(*", strlen(".(*")) == 0;
    const char *own = dot + strlen(is_pointer ? ".(*" : "."), *end = method - is_pointer;
    if (own >= end || memchr(own, '.', (size_t)(end - own)))
        return NULL;
    const char *pointer_name =
        arena_format(&info->arena, "*%.*s.%.*s", (int)(dot - name), name, (int)(end - own), own);
    if (first &&
        strcmp(types_of(info, first, LANGUAGE_GO)->name ?: "", pointer_name + !is_pointer) == 0)
        return NULL;
    Dwarf_Die *die = names_find_type(info, pointer_name + 1);
    const struct type *type = die ? types_read(info, die, LANGUAGE_GO) : NULL;
    if (!type || !type->go_kind || !type_is_complete(type))
        return NULL;
    struct type pointer = {TYPE_POINTER,          pointer_name,   .size = sizeof(uint64_t),
                           .go_kind = GO_POINTER, .style = "nil", .target = type};
    return is_pointer ? type_new(&info->arena, pointer) : type;
}

const struct go_description *go_describe_function(struct debug_info *info, uint64_t address)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    if (!function || function_entry(function) != address ||
        die_language(function, LANGUAGE_OTHER) != LANGUAGE_GO)
        return NULL;
    scoped_vec struct dies all = {0}, results = {0};
    die_each_child (child, function) {
        if (dwarf_tag(child) == DW_TAG_formal_parameter)
            add_once(die_has_flag(child, DW_AT_variable_parameter) ? &results : &all, child);
        if (all.count + results.count > MAX_LISTED)
            return NULL;
    }
    const char *name = die_text(function, DW_AT_name) ?: "";
    unsigned version = read_version(function);
    const struct type *receiver =
        version < GO_FIRST_TO_LIST_ALL
            ? find_unlisted_receiver(info, name, all.count ? all.items : NULL)
            : NULL;
    if (receiver) {
        vec_push(&all, (Dwarf_Die){0});
        memmove(all.items + 1, all.items, (all.count - 1) * sizeof *all.items);
        all.items[0] = (Dwarf_Die){0};
    }
    vec_each (die, &results)
        vec_push(&all, *die);
    struct parameter *parameters = arena_alloc(&info->arena, all.count + 1, sizeof *parameters);
    for (size_t i = 0; i < all.count; i++)
        parameters[i] = receiver && !i ? (struct parameter){.type = receiver}
                                       : read_parameter(info, &all.items[i]);

    size_t count = all.count - results.count;
    struct go_dwarf_function *read = arena_new(&info->arena, struct go_dwarf_function);
    *read = (struct go_dwarf_function){
        {name, version, parameters, parameters + count, count, results.count, address},
        function,
        arena_copy(&info->arena, all.items, all.count, sizeof *all.items)};
    return &read->description;
}

struct value go_locate(struct debug_info *info, const struct go_description *function, size_t index)
{
    const struct go_dwarf_function *read = (const struct go_dwarf_function *)function;
    struct code_point entry = {.function = read->function, .address = function->address};
    const struct type *type = function->parameters[index].type;
    if (!read->dies[index].addr)
        return (struct value){.type = type};
    static const struct type start = {TYPE_INTEGER, "start", .size = MAX_PIECES_BYTES};
    if (type_size(type) > start.size)
        type = &start;
    return locations_read(info, &read->dies[index], type, entry).value;
}
