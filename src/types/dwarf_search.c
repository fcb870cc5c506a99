#include "types/dwarf_search.h"

#include "types/dwarf.h"

#include <string.h>

enum { MAX_NESTING = 256 };

struct known_function {
    struct inlined_function function;
    struct inlined_copy *last;
    Dwarf_Die origin;
};

struct known_copy {
    struct inlined_copy copy;
    Dwarf_Die die;
};

// Drops each "." and resolves each "..", as far as the text tells.
static void add_components(struct strbuf *path, const char *text)
{
    for (size_t length; *(text += strspn(text, "/")); text += length) {
        length = strcspn(text, "/");
        const char *last = strrchr(strbuf_text(path), '/');
        if (length == 2 && strncmp(text, "..", length) == 0)
            strbuf_truncate(path, last ? (size_t)(last - path->bytes) : 0);
        else if (length != 1 || *text != '.')
            strbuf_format(path, "/%.*s", (int)length, text);
    }
}

static bool test_file(Dwarf_Files *files, size_t index, source_test *test, const void *context)
{
    const char *name = dwarf_filesrc(files, index, NULL, NULL);
    const char *const *folders;
    size_t count;
    if (!name || strcmp(name, "???") == 0) // libdw's entry 0, before DWARF 5
        return false;
    scoped_strbuf path = {0};
    if (*name != '/' && dwarf_getsrcdirs(files, &folders, &count) == 0 && count && folders[0] &&
        strncmp(name, folders[0], strlen(folders[0])) != 0)
        add_components(&path, folders[0]);
    add_components(&path, name);
    return test(strbuf_text(&path), context);
}

// dwarf_decl_file() of elfutils 0.188 takes file 0, which is clang's main file, for none.
static bool is_defined_in(Dwarf_Die *function, source_test *test, const void *context)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) != 0) {
        // An assembler names only the unit's file.
        const char *name = dwarf_diecu(function, &root, NULL, NULL) &&
                                   dwarf_srclang(&root) == DW_LANG_Mips_Assembler
                               ? die_text(&root, DW_AT_name)
                               : NULL;
        return name && test(name, context);
    }
    return dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) &&
           dwarf_getsrcfiles(&root, &files, &count) == 0 && index < count &&
           test_file(files, index, test, context);
}

static bool has_file(struct dwarf_unit *unit, source_test *test, const void *context)
{
    Dwarf_Die root;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_cu_info(unit->cu, NULL, NULL, &root, NULL, NULL, NULL, NULL) != 0 ||
        dwarf_getsrcfiles(&root, &files, &count) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (test_file(files, i, test, context))
            return true;
    return false;
}

bool debug_info_find_in_source(struct debug_info *info, source_test *test, const void *context,
                               struct addresses *entries)
{
    units_load(info);
    bool is_known = false;
    vec_each (unit, &info->units) {
        if (!has_file(*unit, test, context))
            continue;
        is_known = true;
        vec_each (range, units_list_functions(info, *unit))
            if (range->start == function_entry(range->owner) &&
                is_defined_in(range->owner, test, context))
                vec_push(entries, range->start);
    }
    addresses_sort(entries);
    return is_known;
}

static void list_discarded(Dwarf_Die *scope, unsigned nesting, struct dies *found)
{
    die_each_child (child, scope) {
        Dwarf_Addr entry;
        if (dwarf_tag(child) == DW_TAG_namespace && nesting < MAX_NESTING)
            list_discarded(child, nesting + 1, found);
        else if (dwarf_tag(child) == DW_TAG_subprogram && dwarf_lowpc(child, &entry) == 0 &&
                 address_is_tombstone(entry))
            vec_push(found, *child);
    }
}

void debug_info_list_discarded(struct debug_info *info, source_test *test, const void *context,
                               struct strings *names)
{
    units_load(info);
    scoped_vec struct dies functions = {0};
    vec_each (unit, &info->units)
        if (has_file(*unit, test, context))
            list_discarded(unit_root(*unit), 0, &functions);
    vec_each (function, &functions) {
        const char *name = die_text(function, DW_AT_linkage_name) ?: die_text(function, DW_AT_name);
        if (name && is_defined_in(function, test, context))
            vec_push(names, name);
    }
}

static struct known_function *find_function(struct debug_info *info, struct map *known,
                                            Dwarf_Die *origin)
{
    struct known_function *function = map_get(known, (uintptr_t)origin->addr);
    if (function)
        return function;
    const char *name = die_text(origin, DW_AT_linkage_name);
    if (die_language(origin, LANGUAGE_CXX) == LANGUAGE_C)
        name = die_text(origin, DW_AT_name);
    else if (!name)
        name = names_qualified(info, origin);
    if (!name)
        return NULL;
    function = arena_new(&info->arena, struct known_function);
    *function = (struct known_function){.function.name = name, .origin = *origin};
    map_put(known, (uintptr_t)origin->addr, function);
    vec_push(&info->inlined_functions, &function->function);
    return function;
}

static bool have_same_number(Dwarf_Die *a, unsigned of_a, Dwarf_Die *b, unsigned of_b)
{
    uint64_t first, second;
    return die_number(a, of_a, &first) && die_number(b, of_b, &second) && first == second;
}

// gcc may split a function in two, and inline the second part again. That is no further call, and
// gives the function's own name as the place of the call.
static bool is_second_part(Dwarf_Die *copy, Dwarf_Die *origin, Dwarf_Die *caller)
{
    return die_origin(caller).addr == origin->addr &&
           have_same_number(copy, DW_AT_call_line, origin, DW_AT_decl_line) &&
           (!dwarf_hasattr(copy, DW_AT_call_column) ||
            have_same_number(copy, DW_AT_call_column, origin, DW_AT_decl_column));
}

static void add_copy(struct debug_info *info, struct map *known, Dwarf_Die *die, Dwarf_Die *caller)
{
    Dwarf_Die origin = die_origin(die);
    uint64_t address = function_entry(die);
    struct known_function *function = address > 1 && !is_second_part(die, &origin, caller)
                                          ? find_function(info, known, &origin)
                                          : NULL;
    if (!function)
        return;
    scoped_vec vec(struct code_span) spans = {0};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        vec_push(&spans, (struct code_span){start, end});
    struct known_copy *copy = arena_new(&info->arena, struct known_copy);
    copy->die = *die;
    copy->copy = (struct inlined_copy){
        .entry = {.address = address, .copy = die->addr},
        .spans = arena_copy(&info->arena, spans.items, spans.count, sizeof *spans.items),
        .span_count = spans.count};
    copy->copy.entry.has_view = die_number(die, DW_AT_GNU_entry_view, &copy->copy.entry.view);
    *(function->last ? &function->last->next : &function->function.copies) = &copy->copy;
    function->last = &copy->copy;
}

static void add_copies(struct debug_info *info, struct map *known, Dwarf_Die *scope,
                       Dwarf_Die *caller, unsigned nesting)
{
    die_each_child (child, scope) {
        bool is_copy = dwarf_tag(child) == DW_TAG_inlined_subroutine;
        if (is_copy)
            add_copy(info, known, child, caller);
        if (nesting < MAX_NESTING && (is_copy || dwarf_tag(child) == DW_TAG_lexical_block))
            add_copies(info, known, child, is_copy ? child : caller, nesting + 1);
    }
}

// Several units may describe one function, of which the linker kept the first.
static void add_unit(struct debug_info *info, struct map *known, struct dwarf_unit *unit)
{
    vec_each (range, units_list_functions(info, unit)) {
        Dwarf_Die *function = range->owner;
        if (range->start != function_entry(function))
            continue;
        Dwarf_Die *kept = units_find_function(info, range->start, NULL);
        if (kept && kept->addr == function->addr)
            add_copies(info, known, function, function, 0);
    }
}

const struct inlined_function *const *debug_info_list_inlined(struct debug_info *info,
                                                              size_t *count)
{
    if (!info->has_inlined_functions) {
        info->has_inlined_functions = true;
        units_load(info);
        scoped_map known = {0};
        vec_each (unit, &info->units)
            add_unit(info, &known, *unit);
    }
    *count = info->inlined_functions.count;
    return info->inlined_functions.items;
}

bool debug_info_is_inlined_from(const struct inlined_function *function, source_test *test,
                                const void *context)
{
    Dwarf_Die origin = ((const struct known_function *)function)->origin;
    return is_defined_in(&origin, test, context);
}

const struct described_function *debug_info_describe_copy(struct debug_info *info,
                                                          const struct inlined_copy *copy)
{
    Dwarf_Die die = ((const struct known_copy *)copy)->die;
    struct code_point entry = {units_find_function(info, copy->entry.address, NULL),
                               copy->entry.address, copy->entry.has_view, copy->entry.view};
    return entry.function ? functions_describe(info, &die, entry) : NULL;
}
