// The parameters and results that DWARF lists for one of Go's functions.
#include "types/dwarf_go.h"

#include <string.h>

enum { MAX_LISTED = 1024 };

struct go_dwarf_function {
    struct go_description description;
    Dwarf_Die *function;
    uint64_t address;
    Dwarf_Die *dies; // of the parameters, and then of the results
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
    vec_each (die, &results)
        vec_push(&all, *die);
    struct parameter *parameters = arena_alloc(&info->arena, all.count + 1, sizeof *parameters);
    for (size_t i = 0; i < all.count; i++)
        parameters[i] = read_parameter(info, &all.items[i]);

    size_t count = all.count - results.count;
    struct go_dwarf_function *read = arena_new(&info->arena, struct go_dwarf_function);
    *read = (struct go_dwarf_function){
        {die_text(function, DW_AT_name) ?: "", read_version(function), parameters,
         parameters + count, count, results.count},
        function,
        address,
        arena_copy(&info->arena, all.items, all.count, sizeof *all.items)};
    return &read->description;
}

struct value go_locate(struct debug_info *info, const struct go_description *function, size_t index)
{
    const struct go_dwarf_function *read = (const struct go_dwarf_function *)function;
    struct code_point entry = {.function = read->function, .address = read->address};
    return locations_read(info, &read->dies[index], function->parameters[index].type, entry).value;
}
