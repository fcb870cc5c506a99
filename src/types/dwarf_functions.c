// Signatures from DWARF. An optimised function may list its parameters in any order, or leave some
// out, so the list comes from its abstract origin, and only the locations from the function itself.
#include "types/dwarf.h"

#include <string.h>

struct reading {
    struct debug_info *info;
    Dwarf_Die *function, origin;
    enum language language;
    struct described_function *result;
    struct code_point entry;
};

static void list_parameters(Dwarf_Die *function, struct dies *parameters, bool *is_variadic)
{
    die_each_child (child, function) {
        int tag = dwarf_tag(child);
        // Go lists the results among them.
        if (tag == DW_TAG_formal_parameter && !die_has_flag(child, DW_AT_variable_parameter))
            vec_push(parameters, *child);
        else if (tag == DW_TAG_unspecified_parameters)
            *is_variadic = true;
        else if (tag == DW_TAG_GNU_formal_parameter_pack)
            die_each_child (member, child)
                if (dwarf_tag(member) == DW_TAG_formal_parameter)
                    vec_push(parameters, *member);
    }
}

static Dwarf_Die *find_concrete(const struct dies *concrete, Dwarf_Die *abstract)
{
    vec_each (die, concrete)
        if (die_origin(die).addr == abstract->addr)
            return die;
    return NULL;
}

static void read_producer(Dwarf_Die *function, struct described_function *result)
{
    static const char clang[] = "clang version ", rustc[] = "rustc version 1.";
    Dwarf_Die root;
    const char *producer =
        dwarf_diecu(function, &root, NULL, NULL) ? die_text(&root, DW_AT_producer) : NULL;
    const char *version = producer ? strstr(producer, clang) : NULL;
    if (version) {
        result->compiler = COMPILER_CLANG;
        result->compiler_version = (unsigned)strtoul(version + strlen(clang), NULL, 10);
    } else if (producer && (version = strstr(producer, rustc))) {
        result->compiler_version = (unsigned)strtoul(version + strlen(rustc), NULL, 10);
    }
}

// With -g1 or -gline-tables-only every function looks like `void f()`.
static bool unit_has_types(Dwarf_Die *die)
{
    Dwarf_Die root;
    if (!dwarf_diecu(die, &root, NULL, NULL))
        return false;
    die_each_child (child, &root) {
        int tag = dwarf_tag(child);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_variable && tag != DW_TAG_namespace)
            return true;
    }
    return false;
}

static bool is_structor(struct reading *reading)
{
    Dwarf_Die class;
    const char *name = dwarf_diename(reading->function);
    if (!name || !names_parent(reading->info, reading->function, &class) || !die_is_record(&class))
        return false;
    const char *class_name = dwarf_diename(&class);
    size_t length = strcspn(name, "<");
    return name[0] == '~' || (class_name && strncmp(name, class_name, length) == 0 &&
                              strcspn(class_name, "<") == length);
}

static bool points_to_const(const struct type *pointer)
{
    const struct type *target = type_strip(pointer)->target;
    for (; target && target->kind == TYPE_QUALIFIED; target = target->target)
        if (strcmp(target->name, "const") == 0)
            return true;
    return false;
}

// gcc describes all variants of a constructor or destructor by one that takes every hidden
// argument. A variant lists those that it really takes.
static bool is_left_out(const struct parameter *parameter, Dwarf_Die *concrete)
{
    return parameter->is_artificial && parameter->name &&
           (strcmp(parameter->name, "__in_chrg") == 0 ||
            strcmp(parameter->name, "__vtt_parm") == 0) &&
           (!concrete || dwarf_hasattr(concrete, DW_AT_const_value));
}

static struct parameter read_parameter(struct reading *reading, Dwarf_Die *die, bool is_first)
{
    struct parameter parameter = {.name = die_text(die, DW_AT_name),
                                  .type = types_of(reading->info, die, reading->language),
                                  .is_artificial = die_has_flag(die, DW_AT_artificial)};
    parameter.is_this = is_first && parameter.is_artificial && reading->language == LANGUAGE_CXX &&
                        type_is_pointer(parameter.type);
    if (reading->language == LANGUAGE_GO && parameter.name && strchr("~.", *parameter.name))
        parameter.name = NULL; // the compiler has made it up
    // Without a prototype, callers promote a float.
    const struct type *bare = type_strip(parameter.type);
    if (reading->language == LANGUAGE_C && bare->kind == TYPE_FLOAT && bare->size == 4 &&
        !die_has_flag(reading->function, DW_AT_prototyped))
        parameter.type = type_builtin("double");
    return parameter;
}

static void read_parameters(struct reading *reading)
{
    struct signature *signature = &reading->result->signature;
    scoped_vec struct dies abstract = {0}, concrete = {0};
    list_parameters(&reading->origin, &abstract, &signature->is_variadic);
    bool has_origin = reading->origin.addr != reading->function->addr;
    if (has_origin)
        list_parameters(reading->function, &concrete, &signature->is_variadic);

    struct arena *arena = &reading->info->arena;
    struct parameter *parameters = arena_alloc(arena, abstract.count, sizeof *parameters);
    struct location *locations = arena_alloc(arena, abstract.count, sizeof *locations);
    size_t count = 0;
    vec_each (die, &abstract) {
        Dwarf_Die *own = has_origin ? find_concrete(&concrete, die) : die;
        parameters[count] = read_parameter(reading, die, count == 0);
        if (is_left_out(&parameters[count], own))
            continue;
        const struct type *type = parameters[count].type;
        struct location *location = &locations[count++];
        *location = own ? locations_read(reading->info, own, type, reading->entry)
                        : (struct location){.value.type = type};
        if (has_origin && location->state == LOCATION_NONE &&
            reading->entry.function == reading->function && reading->language != LANGUAGE_RUST)
            *location = locations_ask_callers(reading->info, die, type, reading->entry);
    }
    signature->parameters = parameters;
    signature->parameter_count = count;
    signature->is_const = count && parameters[0].is_this && points_to_const(parameters[0].type);
    reading->result->locations = locations;
}

const struct described_function *functions_describe(struct debug_info *info, Dwarf_Die *function,
                                                    struct code_point entry)
{
    struct reading reading = {info, function, .origin = die_origin(function), .entry = entry};
    reading.language = die_language(&reading.origin, die_language(function, LANGUAGE_OTHER));
    if (reading.language == LANGUAGE_OTHER)
        return NULL;

    struct described_function *result = arena_new(&info->arena, struct described_function);
    struct signature *signature = &result->signature;
    reading.result = result;
    signature->source = SOURCE_DWARF;
    signature->result = types_of(info, function, reading.language);
    signature->is_rust = reading.language == LANGUAGE_RUST;
    read_parameters(&reading);
    bool returns_nothing = signature->result->kind == TYPE_VOID;
    if (returns_nothing && !signature->parameter_count &&
        !die_has_flag(function, DW_AT_prototyped) &&
        (die_has_flag(function, DW_AT_artificial) || !unit_has_types(&reading.origin)))
        return NULL;
    signature->is_structor = returns_nothing && signature->parameter_count &&
                             signature->parameters[0].is_this && is_structor(&reading);

    result->name = die_text(function, DW_AT_name);
    result->symbol = die_text(function, DW_AT_linkage_name);
    read_producer(function, result);
    if (signature->is_rust)
        result->compiler = COMPILER_RUSTC;
    uint64_t convention = DW_CC_normal;
    die_number(function, DW_AT_calling_convention, &convention);
    result->has_own_convention = convention != DW_CC_normal && convention != DW_CC_program;
    result->is_optimised = dwarf_hasattr(function, DW_AT_call_all_calls) ||
                           dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
                           (signature->is_rust && rust_units_is_optimised(info, function));
    return result;
}

const struct described_function *debug_info_find_function(struct debug_info *info, uint64_t address,
                                                          const char *symbol)
{
    Dwarf_Die *function = units_find_function(info, address, symbol);
    if (!function || function_entry(function) != address)
        return NULL;
    // A clone's first statements may change its parameters before any instruction does.
    // View 0 is its opening brace, after which those that it has lost are described.
    struct code_point entry = {
        function, address, .has_view = dwarf_hasattr(function, DW_AT_abstract_origin), .view = 1};
    return functions_describe(info, function, entry);
}

const struct signature *debug_info_find_prototype(struct debug_info *info, uint64_t address,
                                                  const char *symbol)
{
    struct dwarf_unit *unit = units_find(info, address);
    if (!unit || dwarf_srclang(unit_root(unit)) != DW_LANG_Mips_Assembler)
        return NULL;
    Dwarf_Die *declaration = names_find_prototype(info, symbol);
    if (!declaration)
        return NULL;
    struct described_function *result = arena_new(&info->arena, struct described_function);
    result->signature.source = SOURCE_DWARF;
    result->signature.result = types_of(info, declaration, LANGUAGE_C);
    read_parameters(&(struct reading){info, declaration, *declaration, LANGUAGE_C, result, {0}});
    return &result->signature;
}
