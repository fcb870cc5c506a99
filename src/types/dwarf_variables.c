// Variables and source lines, as seen from an address.
#include "types/dwarf.h"

#include <string.h>

enum { MAX_NESTING = 256 };

// The function, and the blocks and inlined copies within it that hold `address`, outermost first.
static void list_scopes(struct debug_info *info, uint64_t address, struct dies *scopes)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    if (function)
        vec_push(scopes, *function);
    for (size_t i = 0; i < scopes->count; i++) {
        Dwarf_Die scope = scopes->items[i];
        die_each_child (child, &scope) {
            int tag = dwarf_tag(child);
            if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                dwarf_haspc(child, address) > 0) {
                vec_push(scopes, *child);
                break;
            }
        }
    }
}

// NULL unless `die` defines a variable or a parameter.
static const char *variable_name(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
        dwarf_hasattr(die, DW_AT_declaration))
        return NULL;
    return dwarf_diename(die);
}

static bool find_in_scope(Dwarf_Die *scope, const char *name, Dwarf_Die *found)
{
    die_each_child (child, scope) {
        const char *own = variable_name(child);
        if (own && strcmp(own, name) == 0) {
            *found = *child;
            return true;
        }
    }
    return false;
}

static struct value read_variable(struct debug_info *info, Dwarf_Die *variable, const char *name,
                                  struct code_point point)
{
    Dwarf_Die origin = die_origin(variable);
    enum language language = die_language(&origin, die_language(variable, LANGUAGE_CXX));
    struct value value =
        locations_read(info, variable, types_of(info, variable, language), point).value;
    value.name = arena_strdup(&info->arena, name);
    return value;
}

// The name as code in `function` would find it: in its own class or namespace, then further out.
static Dwarf_Die *find_near(struct debug_info *info, Dwarf_Die *function, Dwarf_Die *root,
                            const char *name)
{
    Dwarf_Die scope, inner = *function;
    for (int i = 0; i < MAX_NESTING && names_parent(info, &inner, &scope); i++, inner = scope) {
        if (dwarf_tag(&scope) != DW_TAG_namespace && !die_is_record(&scope))
            break;
        const char *prefix = names_qualified(info, &scope);
        scoped_free char *qualified = xformat("%s::%s", prefix ? prefix : "", name);
        Dwarf_Die *found = names_find_in_unit(info, root, qualified, false);
        if (found)
            return found;
    }
    return NULL;
}

bool debug_info_find_global(struct debug_info *info, uint64_t address, const char *name,
                            struct value *value)
{
    struct unit *unit = units_find(info, address);
    Dwarf_Die *function = units_find_function(info, address, NULL);
    Dwarf_Die *found = function ? find_near(info, function, unit_root(unit), name) : NULL;
    if (!found && unit)
        found = names_find_in_unit(info, unit_root(unit), name, false);
    found = found ? found : names_find_variable(info, name);
    if (found)
        *value = read_variable(info, found, name, (struct code_point){0});
    return found;
}

bool debug_info_find_variable(struct debug_info *info, uint64_t address, const char *name,
                              struct value *value)
{
    scoped_vec struct dies scopes = {0};
    list_scopes(info, address, &scopes);
    for (size_t i = scopes.count; i-- > 0;) {
        Dwarf_Die origin = die_origin(&scopes.items[i]), found;
        if (find_in_scope(&scopes.items[i], name, &found) || find_in_scope(&origin, name, &found)) {
            *value = read_variable(info, &found, name, (struct code_point){scopes.items, address});
            return true;
        }
    }
    return debug_info_find_global(info, address, name, value);
}

static void add_variable_names(Dwarf_Die *scope, struct map *seen, struct strings *names)
{
    die_each_child (child, scope) {
        const char *name = variable_name(child);
        if (name && !map_get_text(seen, name)) {
            map_put_text(seen, name, seen);
            vec_push(names, name);
        }
    }
}

void debug_info_list_variables(struct debug_info *info, uint64_t address, struct strings *names)
{
    scoped_vec struct dies scopes = {0};
    list_scopes(info, address, &scopes);
    scoped_map seen = {0};
    vec_each (scope, &scopes) {
        Dwarf_Die origin = die_origin(scope);
        add_variable_names(&origin, &seen, names);
        add_variable_names(scope, &seen, names);
    }
}

static bool is_same_file(const char *path, const char *wanted)
{
    while (strncmp(wanted, "./", 2) == 0)
        wanted += 2;
    size_t length = strlen(path), wanted_length = strlen(wanted);
    if (length < wanted_length) {
        // The table may give a path relative to where the compiler ran.
        return wanted[0] == '/' && path[0] != '/' && is_same_file(wanted, path);
    }
    const char *tail = path + length - wanted_length;
    return strcmp(tail, wanted) == 0 && (tail == path || tail[-1] == '/');
}

// Adds each statement of `file` on the first line from `line` on that has any. Says whether the
// unit knows the file.
static bool add_statements(struct unit *unit, const char *file, unsigned line,
                           struct line_sites *found)
{
    Dwarf_Die root;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t file_count, line_count;
    if (dwarf_cu_info(unit->cu, NULL, NULL, &root, NULL, NULL, NULL, NULL) != 0 ||
        dwarf_getsrcfiles(&root, &files, &file_count) != 0)
        return false;
    scoped_free bool *matches = xcalloc(file_count + 1, sizeof *matches);
    bool is_known = false;
    for (size_t i = 0; i < file_count; i++) {
        const char *path = dwarf_filesrc(files, i, NULL, NULL);
        is_known |= matches[i] = path && is_same_file(path, file);
    }
    if (!is_known || dwarf_getsrclines(&root, &lines, &line_count) != 0)
        return is_known;

    for (size_t i = 0; i < line_count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        size_t index;
        int number;
        bool is_statement, is_end;
        Dwarf_Addr address;
        if (dwarf_line_file(row, &files, &index) || dwarf_lineno(row, &number) ||
            dwarf_linebeginstatement(row, &is_statement) || dwarf_lineendsequence(row, &is_end) ||
            dwarf_lineaddr(row, &address) || index >= file_count || !matches[index] ||
            !is_statement || is_end || (unsigned)number < line)
            continue;
        if (found->count && (unsigned)number < found->items[0].line)
            found->count = 0;
        if (!found->count || (unsigned)number == found->items[0].line)
            vec_push(found, (struct line_site){address, (unsigned)number});
    }
    return true;
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct line_site *)a)->address, ((const struct line_site *)b)->address);
}

// The function or inlined copy that `site` is in; NULL for code that the linker discarded. Several
// lines may start at one address, so a copy that begins there holds the site only if its source
// does.
static void *copy_holding(struct debug_info *info, const struct line_site *site, const char *file)
{
    scoped_vec struct dies scopes = {0};
    list_scopes(info, site->address, &scopes);
    for (size_t i = scopes.count; i-- > 1;) {
        Dwarf_Die *scope = &scopes.items[i];
        if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
            continue;
        const char *path = dwarf_decl_file(scope);
        uint64_t call_line = 0;
        die_number(scope, DW_AT_call_line, &call_line);
        if (call_line != site->line && (!path || is_same_file(path, file)))
            return scope->addr;
    }
    return scopes.count ? scopes.items[0].addr : NULL;
}

struct error *debug_info_find_line(struct debug_info *info, const char *file, unsigned line,
                                   struct line_sites *sites)
{
    units_load(info);
    const char *object = image_facts(info->image)->name;
    if (!info->units.count)
        return error_hint(
            error_new("%s has no debug information, so its lines are unknown", object),
            "build it with -g, or install its debug package");
    scoped_vec struct line_sites statements = {0};
    bool is_known = false;
    vec_each (unit, &info->units)
        is_known |= add_statements(*unit, file, line, &statements);
    if (!is_known)
        return error_new("%s has no source file %s", object, file);

    vec_sort(&statements, compare_sites);
    scoped_map seen = {0};
    vec_each (site, &statements) {
        void *copy = copy_holding(info, site, file);
        if (copy && !map_get(&seen, (uintptr_t)copy)) {
            map_put(&seen, (uintptr_t)copy, copy);
            if (!sites->count || vec_last(sites)->address != site->address)
                vec_push(sites, *site);
        }
    }
    return seen.count ? NULL : error_new("%s has no code at line %u or after it", file, line);
}

static void add_inlined_copies(struct debug_info *info, Dwarf_Die *scope, unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_inlined_subroutine) {
            Dwarf_Die origin = die_origin(child);
            if (!map_get(&info->inlined, (uintptr_t)origin.addr)) {
                map_put(&info->inlined, (uintptr_t)origin.addr, info);
                const char *name = die_language(&origin, LANGUAGE_CXX) == LANGUAGE_C
                                       ? dwarf_diename(&origin)
                                       : names_qualified(info, &origin);
                if (name)
                    map_put_text(&info->inlined_names, name, info);
            }
        }
        if (nesting < MAX_NESTING && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                      tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace))
            add_inlined_copies(info, child, nesting + 1);
    }
}

static void list_inlined(struct debug_info *info, struct unit *unit)
{
    if (!unit->has_inlined_list)
        add_inlined_copies(info, unit_root(unit), 0);
    unit->has_inlined_list = true;
}

bool debug_info_has_inlined_copies(struct debug_info *info, uint64_t address)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    if (!function || !dwarf_hasattr(function, DW_AT_abstract_origin))
        return false;
    list_inlined(info, units_find(info, address));
    return map_get(&info->inlined, (uintptr_t)die_origin(function).addr);
}

bool debug_info_is_inlined(struct debug_info *info, const char *name)
{
    units_load(info);
    vec_each (unit, &info->units)
        list_inlined(info, *unit);
    return map_get_text(&info->inlined_names, name);
}
