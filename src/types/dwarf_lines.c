// From a line of source to the addresses at which it starts.
#include "types/dwarf.h"

#include <string.h>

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

struct statement {
    uint64_t address;
    unsigned line;
    int column;
    bool is_exact;     // it marks where a statement starts, and not just code that belongs to one
    bool is_first_row; // at its address
    void *copy;
};

struct statements {
    VEC_OF(struct statement);
};

// When it optimises, gcc marks the start of each copy that it makes of a statement, and nothing
// else.
static bool marks_exactly(struct unit *unit)
{
    const char *producer = die_text(unit_root(unit), DW_AT_producer);
    const char *level = NULL;
    for (const char *at = producer; at && (at = strstr(at, " -O")); at++)
        level = at;
    return level && level[3] != '0' && strncmp(producer, "GNU", 3) == 0 &&
           !strstr(producer, " -gno-") && !strstr(producer, " -g1");
}

static bool starts_address(Dwarf_Lines *lines, size_t index, uint64_t address)
{
    Dwarf_Line *before = index ? dwarf_onesrcline(lines, index - 1) : NULL;
    Dwarf_Addr other;
    bool is_end;
    return dwarf_lineaddr(before, &other) || dwarf_lineendsequence(before, &is_end) || is_end ||
           other != address;
}

// Adds each statement of `file` on the first line from `line` on that has any. Says whether the
// unit knows the file.
static bool add_statements(struct unit *unit, const char *file, unsigned line,
                           struct statements *found)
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
        int number, column = 0;
        bool is_statement, is_end;
        Dwarf_Addr address;
        if (dwarf_line_file(row, &files, &index) || dwarf_lineno(row, &number) ||
            dwarf_linebeginstatement(row, &is_statement) || dwarf_lineendsequence(row, &is_end) ||
            dwarf_lineaddr(row, &address) || index >= file_count || !matches[index] ||
            !is_statement || is_end || (unsigned)number < line)
            continue;
        dwarf_linecol(row, &column);
        if (found->count && (unsigned)number < found->items[0].line)
            found->count = 0;
        if (!found->count || (unsigned)number == found->items[0].line)
            vec_push(found,
                     (struct statement){address, (unsigned)number, column, marks_exactly(unit),
                                        starts_address(lines, i, address), NULL});
    }
    return true;
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct statement *)a)->address, ((const struct statement *)b)->address);
}

// The function or inlined copy that `site` is in; NULL for code that the linker discarded. Several
// lines may start at one address, so a copy that begins there holds the site only if its source
// does.
static void *copy_holding(struct debug_info *info, const struct statement *site, const char *file)
{
    scoped_vec struct dies scopes = {0};
    units_list_scopes(info, site->address, &scopes);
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

// A function's opening line is marked again after its prologue.
static bool opens_function(struct debug_info *info, const struct statement *site)
{
    Dwarf_Die *function = units_find_function(info, site->address, NULL);
    return site->is_first_row && function && function_entry(function) == site->address;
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
    scoped_vec struct statements statements = {0};
    bool is_known = false;
    vec_each (unit, &info->units)
        is_known |= add_statements(*unit, file, line, &statements);
    if (!is_known)
        return error_new("%s has no source file %s", object, file);

    vec_sort(&statements, compare_sites);
    scoped_map firsts = {0};
    vec_each (site, &statements) {
        site->copy = copy_holding(info, site, file);
        struct statement *first = map_get(&firsts, (uintptr_t)site->copy);
        if (site->copy && (!first || (site->is_exact && site->column < first->column &&
                                      !opens_function(info, first))))
            map_put(&firsts, (uintptr_t)site->copy, site);
    }
    vec_each (site, &statements) {
        const struct statement *first = map_get(&firsts, (uintptr_t)site->copy);
        bool is_duplicate = first && site->is_exact && site->column == first->column &&
                            !opens_function(info, first);
        if ((site == first || is_duplicate) &&
            (!sites->count || vec_last(sites)->address != site->address))
            vec_push(sites, (struct line_site){site->address, site->line});
    }
    return firsts.count ? NULL : error_new("%s has no code at line %u or after it", file, line);
}
