#include "types/dwarf_folds.h"

#include "types/demangle.h"
#include "types/dwarf.h"
#include "types/source_names.h"

#include <string.h>

enum { MAX_NESTING = 64 };

struct defined {
    Dwarf_Die die;
    struct defined *next; // of the same name, or in a unit's list of those with no code
};

static const char *name_of(struct debug_info *info, Dwarf_Die *function)
{
    const char *name = die_text(function, DW_AT_linkage_name);
    if (!name && die_language(function, LANGUAGE_CXX) == LANGUAGE_C)
        return die_text(function, DW_AT_name);
    return name ? name : names_qualified(info, function);
}

static bool has_code(Dwarf_Die *function)
{
    return dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges);
}

static bool is_definition(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration) &&
           !dwarf_hasattr(die, DW_AT_inline);
}

static struct defined *prepend(struct debug_info *info, Dwarf_Die *die, struct defined *next)
{
    return arena_copy(&info->arena, &(struct defined){*die, next}, 1, sizeof *next);
}

static void index_scope(struct debug_info *info, Dwarf_Die *scope, unsigned nesting)
{
    die_each_child (child, scope) {
        const char *name = is_definition(child) ? name_of(info, child) : NULL;
        if (name)
            map_put_text(&info->definitions, name,
                         prepend(info, child, map_get_text(&info->definitions, name)));
        else if (dwarf_tag(child) == DW_TAG_namespace && nesting < MAX_NESTING)
            index_scope(info, child, nesting + 1);
    }
}

static void index_unit(struct debug_info *info, Dwarf_Die *member)
{
    Dwarf_Die root;
    if (!member->addr || !dwarf_diecu(member, &root, NULL, NULL) ||
        map_get(&info->defining_units, (uintptr_t)root.addr))
        return;
    map_put(&info->defining_units, (uintptr_t)root.addr, info);
    index_scope(info, &root, 0);
}

static void index_all(struct debug_info *info)
{
    if (info->has_all_definitions)
        return;
    info->has_all_definitions = true;
    vec_each (unit, &info->units)
        index_unit(info, unit_root(*unit));
}

static bool unit_text_starts(Dwarf_Die *member, unsigned attribute, const char *start)
{
    Dwarf_Die root;
    const char *text = dwarf_diecu(member, &root, NULL, NULL) ? die_text(&root, attribute) : NULL;
    return text && strncmp(text, start, strlen(start)) == 0;
}

struct definition_search {
    struct debug_info *info;
    const struct function *code;
    Dwarf_Die *kept; // the function whose code it is, or NULL
    bool is_anywhere;
};

// Higher is better, and 0 is some other function of that name.
static int rank_definition(const struct definition_search *search, Dwarf_Die *die)
{
    if (!has_code(die))
        return search->kept && unit_text_starts(die, DW_AT_producer, "GNU") &&
               (search->is_anywhere || die->cu == search->kept->cu);
    uint64_t entry = function_entry(die), size = search->code->size;
    if (entry == search->code->address)
        return 3;
    die_number(die, DW_AT_high_pc, &size);
    return address_is_tombstone(entry) && search->is_anywhere && size == search->code->size ? 2 : 0;
}

static Dwarf_Die *find_indexed(const struct definition_search *search)
{
    scoped_arena arena = {0};
    Dwarf_Die *best = NULL;
    int best_rank = 0;
    for (uint32_t i = 0; i < search->code->symbol_count; i++) {
        const char *base = source_names_base(&arena, search->code->symbols[i]->name);
        struct defined *each = map_get_text(&search->info->definitions, base);
        each = each ? each : map_get_text(&search->info->definitions, demangle(&arena, base).name);
        for (; each; each = each->next) {
            int rank = rank_definition(search, &each->die);
            best = rank > best_rank ? &each->die : best;
            best_rank = rank > best_rank ? rank : best_rank;
        }
    }
    return best;
}

// Only a linker, or a compiler at link time, folds the functions of different units.
static Dwarf_Die *find_definition(struct debug_info *info, const struct function *code)
{
    struct definition_search search = {info, code, units_find_function(info, code->address, NULL),
                                       false};
    scoped_arena arena = {0};
    for (uint32_t i = 0; search.kept && i < code->symbol_count; i++) {
        const char *base = source_names_base(&arena, code->symbols[i]->name);
        Dwarf_Die *function = units_find_function(info, code->address, base);
        const char *name = function ? name_of(info, function) : NULL;
        if (name && function_entry(function) == code->address &&
            (strcmp(name, base) == 0 || strcmp(name, demangle(&arena, base).name) == 0))
            return function;
    }
    if (search.kept)
        index_unit(info, search.kept);
    search.is_anywhere = image_facts(info->image)->linker_may_fold ||
                         (search.kept && unit_text_starts(search.kept, DW_AT_name, "<artificial>"));
    Dwarf_Die *found = find_indexed(&search);
    if (found || !search.is_anywhere)
        return found;
    index_all(info);
    return find_indexed(&search);
}

enum definition debug_info_find_definition(struct debug_info *info, const struct function *code)
{
    Dwarf_Die *kept = units_find_function(info, code->address, NULL);
    if (!kept)
        return DEFINITION_UNKNOWN;
    // An assembler describes each name of a function.
    Dwarf_Die *own = find_definition(info, code);
    if (own && (own->cu != kept->cu || die_language(own, LANGUAGE_C) != LANGUAGE_OTHER))
        return DEFINITION_OWN;
    return die_language(kept, LANGUAGE_C) == LANGUAGE_RUST ? DEFINITION_DROPPED : DEFINITION_NONE;
}

static bool is_same_source(Dwarf_Die *a, Dwarf_Die *b)
{
    uint64_t first = 0, second = 0;
    die_number(a, DW_AT_decl_line, &first);
    die_number(b, DW_AT_decl_line, &second);
    return first == second && strcmp(basename(die_declaring_file(a) ?: ""),
                                     basename(die_declaring_file(b) ?: "")) == 0;
}

bool debug_info_has_namesakes(struct debug_info *info, const struct function *code,
                              const char *name)
{
    struct definition_search search = {info, code, NULL, true};
    index_all(info);
    Dwarf_Die *first = NULL;
    for (struct defined *each = map_get_text(&info->definitions, name); each; each = each->next) {
        if (!rank_definition(&search, &each->die))
            continue;
        if (first && !is_same_source(first, &each->die))
            return true;
        first = &each->die;
    }
    return false;
}

static const struct described_function *describe(struct debug_info *info, Dwarf_Die *function)
{
    return functions_describe(
        info, function,
        (struct code_point){.function = function, .address = function_entry(function)});
}

const struct described_function *debug_info_describe_folded(struct debug_info *info,
                                                            const struct function *code)
{
    Dwarf_Die *function = find_definition(info, code);
    const struct described_function *own = function ? describe(info, function) : NULL;
    if (!own || has_code(function))
        return own;
    // gcc folds only functions whose parameters are alike, so they are where the other's are.
    const struct described_function *kept = debug_info_find_function(info, code->address, NULL);
    size_t count = own->signature.parameter_count;
    if (!kept || kept->signature.parameter_count != count)
        return NULL;
    struct location *locations =
        arena_copy(&info->arena, kept->locations, count, sizeof *locations);
    for (size_t i = 0; i < count; i++) {
        locations[i].value.type = own->signature.parameters[i].type;
        if (type_size(locations[i].value.type) != type_size(kept->signature.parameters[i].type))
            return NULL;
    }
    struct described_function *result = arena_copy(&info->arena, kept, 1, sizeof *kept);
    result->signature = own->signature;
    result->symbol = own->symbol;
    result->locations = locations;
    return result;
}

bool debug_info_has_function(struct debug_info *info, uint64_t address)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    return function && function_entry(function) == address;
}

const void *debug_info_find_gcc_unit(struct debug_info *info, uint64_t address)
{
    struct dwarf_unit *unit = units_find(info, address);
    return unit && unit_text_starts(unit_root(unit), DW_AT_producer, "GNU") ? unit : NULL;
}

void debug_info_list_unit(const void *unit, struct addresses *starts)
{
    vec_each (range, &((const struct dwarf_unit *)unit)->functions)
        vec_push(starts, range->start);
}

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return map_hash((uint64_t[]){hash, number}, 2 * sizeof hash);
}

static uint64_t hash_type(struct debug_info *info, Dwarf_Die *die)
{
    const struct type *type = type_strip(types_of(info, die, die_language(die, LANGUAGE_C)));
    return mix(type->kind, type_size(type));
}

static uint64_t hash_shape(struct debug_info *info, Dwarf_Die *scope, unsigned nesting)
{
    uint64_t hash = nesting ? 0 : hash_type(info, scope);
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable)
            hash = mix(hash + (uint64_t)tag, hash_type(info, child));
        else if (tag == DW_TAG_lexical_block && nesting < MAX_NESTING)
            hash = mix(hash, hash_shape(info, child, nesting + 1));
    }
    return hash;
}

// gcc also leaves no code to each variant of a constructor that it has inlined everywhere, but
// those have an abstract origin.
static struct defined *list_codeless(struct debug_info *info, Dwarf_Die *scope, unsigned nesting,
                                     struct defined *list)
{
    die_each_child (child, scope) {
        if (is_definition(child) && !has_code(child) &&
            !dwarf_hasattr(child, DW_AT_abstract_origin))
            list = prepend(info, child, list);
        else if (dwarf_tag(child) == DW_TAG_namespace && nesting < MAX_NESTING)
            list = list_codeless(info, child, nesting + 1, list);
    }
    return list;
}

static bool are_in_one_file(Dwarf_Die *a, Dwarf_Die *b)
{
    uint64_t first, second;
    return die_number(a, DW_AT_decl_file, &first) && die_number(b, DW_AT_decl_file, &second) &&
           first == second;
}

void debug_info_list_lookalikes(struct debug_info *info, uint64_t address, struct strings *names)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    struct dwarf_unit *unit = units_find(info, address);
    if (!function || !unit)
        return;
    if (!unit->has_codeless)
        unit->codeless = list_codeless(info, unit_root(unit), 0, NULL);
    unit->has_codeless = true;
    Dwarf_Die origin = die_origin(function);
    for (struct defined *each = unit->codeless; each && origin.cu == function->cu;
         each = each->next) {
        if (each->die.addr == origin.addr || !are_in_one_file(&each->die, &origin) ||
            hash_shape(info, &each->die, 0) != hash_shape(info, &origin, 0))
            continue;
        const char *name = name_of(info, &each->die);
        if (name)
            vec_push(names, name);
    }
}

static void read_call_site(struct debug_info *info, Dwarf_Die *site, unsigned address_attribute,
                           unsigned origin_attribute)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die callee;
    if (dwarf_formaddr(dwarf_attr(site, address_attribute, &attribute), &address) == 0 &&
        dwarf_formref_die(dwarf_attr(site, origin_attribute, &attribute), &callee))
        map_put(&info->callees, address, arena_copy(&info->arena, &callee, 1, sizeof callee));
}

static void read_call_sites(struct debug_info *info, Dwarf_Die *scope, unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_call_site)
            read_call_site(info, child, DW_AT_call_return_pc, DW_AT_call_origin);
        else if (tag == DW_TAG_GNU_call_site)
            read_call_site(info, child, DW_AT_low_pc, DW_AT_abstract_origin);
        else if (nesting < MAX_NESTING &&
                 (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
            read_call_sites(info, child, nesting + 1);
    }
}

const char *debug_info_find_callee(struct debug_info *info, uint64_t return_address)
{
    Dwarf_Die *caller = units_find_function(info, return_address - 1, NULL);
    if (caller && !map_get(&info->read_callers, (uintptr_t)caller->addr)) {
        map_put(&info->read_callers, (uintptr_t)caller->addr, info);
        read_call_sites(info, caller, 0);
    }
    Dwarf_Die *callee = map_get(&info->callees, return_address);
    return callee ? name_of(info, callee) : NULL;
}
