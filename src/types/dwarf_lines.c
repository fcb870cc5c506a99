// From a line of source to the addresses at which it starts.
#include "types/dwarf.h"

#include <string.h>

enum { MAX_VIEW = 4096 };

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
    bool is_exact; // it marks where a statement starts, and not just code that belongs to one
    unsigned view; // how many rows come before it at its address
    void *copy;
    bool is_inlined;
    struct dwarf_unit *unit;
    unsigned foreign_views; // how many of those, from the first, start no statement
    Dwarf_Lines *lines;
    size_t row;
};

struct statements {
    VEC_OF(struct statement);
};

// When it optimises, gcc marks the start of each copy that it makes of a statement, and nothing
// else.
static bool marks_exactly(struct dwarf_unit *unit)
{
    const char *producer = die_text(unit_root(unit), DW_AT_producer);
    return producer && strncmp(producer, "GNU", 3) == 0 && producer_optimises(producer) &&
           !strstr(producer, " -gno-statement") && !strstr(producer, " -g1");
}

static void count_views(Dwarf_Lines *lines, size_t index, struct statement *site)
{
    for (; site->view < index && site->view < MAX_VIEW; site->view++) {
        Dwarf_Line *before = dwarf_onesrcline(lines, index - site->view - 1);
        Dwarf_Addr other;
        bool is_end, is_statement;
        if (dwarf_lineaddr(before, &other) || dwarf_lineendsequence(before, &is_end) || is_end ||
            dwarf_linebeginstatement(before, &is_statement) || other != site->address)
            break;
        site->foreign_views = is_statement ? 0 : site->foreign_views + 1;
    }
    site->is_exact &= site->view < MAX_VIEW;
}

// Adds each statement of `file` on the first line from `line` on that has any. Says whether the
// unit knows the file.
static bool add_statements(struct dwarf_unit *unit, const char *file, unsigned line,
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
        if (found->count && (unsigned)number != found->items[0].line)
            continue;
        vec_push(found, (struct statement){address, (unsigned)number, column, marks_exactly(unit),
                                           .unit = unit, .lines = lines, .row = i});
        count_views(lines, i, vec_last(found));
    }
    return true;
}

static int compare_sites(const void *a, const void *b)
{
    const struct statement *first = a, *second = b;
    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    return first->is_exact != second->is_exact ? COMPARE(second->is_exact, first->is_exact)
                                               : COMPARE(first->view, second->view);
}

// A function or an inlined copy whose source may have a statement.
struct owner {
    void *copy;
    uint64_t first_line; // 0 if it is in another file
    enum contact contact;
};

// The line on which a function is declared; 0 if that is not in `file`.
static uint64_t first_line_in(Dwarf_Die *function, const char *file)
{
    const char *path = die_declaring_file(function);
    uint64_t line = 0;
    if (path && is_same_file(path, file))
        die_number(function, DW_AT_decl_line, &line);
    return line;
}

static bool is_yet_to_start(Dwarf_Die *copy, const struct statement *site)
{
    uint64_t view;
    return function_entry(copy) == site->address && die_number(copy, DW_AT_GNU_entry_view, &view) &&
           site->view < view;
}

// The line is of the function that is declared last before it, unless that one is a lambda of
// `caller`, and is over by the line that calls it.
static bool owns_better(Dwarf_Die *copy, const struct owner *owner, const struct owner *caller,
                        const struct owner *best, const struct statement *site)
{
    uint64_t call_line = 0;
    die_number(copy, DW_AT_call_line, &call_line);
    if (!die_declaring_file(copy))
        return owner->contact == CONTACT_HOLDS && call_line != site->line;
    bool is_over = caller->first_line && caller->first_line < owner->first_line &&
                   owner->first_line <= call_line && call_line <= site->line;
    if (!owner->first_line || owner->first_line > site->line || is_over)
        return false;
    return owner->first_line != best->first_line ? owner->first_line > best->first_line
                                                 : owner->contact >= best->contact;
}

static void find_owner(Dwarf_Die *scope, const struct owner *caller, const struct statement *site,
                       const char *file, unsigned nesting, struct owner *best)
{
    enum { MAX_NESTING = 256 };
    die_each_child (child, scope) {
        enum contact contact = scope_contact(child, site->address);
        bool is_copy = dwarf_tag(child) == DW_TAG_inlined_subroutine;
        if (!contact || nesting == MAX_NESTING || (is_copy && is_yet_to_start(child, site)))
            continue;
        struct owner owner = *caller;
        if (is_copy) {
            owner = (struct owner){child->addr, first_line_in(child, file), contact};
            if (owns_better(child, &owner, caller, best, site))
                *best = owner;
        }
        find_owner(child, &owner, site, file, nesting + 1, best);
    }
}

// Several statements may start at one address, and some have no code of their own, so the address
// alone does not tell whose a line is. Code that the linker discarded has no copy.
static void find_copy(struct debug_info *info, struct statement *site, const char *file)
{
    Dwarf_Die *function = units_find_function(info, site->address, NULL);
    if (!function)
        return;
    // Of several units that have one inline function, all but one describe discarded code.
    site->is_exact &= function->cu == unit_root(site->unit)->cu;
    // Views start anew with a function, even where the one before has left rows at its address.
    if (function_entry(function) == site->address)
        site->view -= site->foreign_views;
    const struct owner outer = {function->addr, first_line_in(function, file), CONTACT_EMPTY};
    struct owner best = outer;
    best.first_line = outer.first_line <= site->line ? outer.first_line : 0;
    find_owner(function, &outer, site, file, 0, &best);
    site->copy = best.copy;
    site->is_inlined = best.copy != outer.copy;
}

// The line table does not say on which side of a label a statement is. One that is indented
// otherwise than a later one at its address may be the last of a branch, or come before a loop.
static bool may_end_block(struct debug_info *info, const struct statement *site, const char *file)
{
    struct statement next = *site;
    for (Dwarf_Line *row; site->is_exact && (row = dwarf_onesrcline(site->lines, ++next.row));) {
        Dwarf_Addr address;
        int number;
        bool is_statement;
        if (dwarf_lineaddr(row, &address) || address != site->address ||
            dwarf_lineno(row, &number) || dwarf_linecol(row, &next.column) ||
            dwarf_linebeginstatement(row, &is_statement) || ++next.view == MAX_VIEW)
            break;
        next.line = (unsigned)number;
        if (!is_statement || next.line == site->line || next.column == site->column ||
            !is_same_file(dwarf_linesrc(row, NULL, NULL) ?: "", file))
            continue;
        find_copy(info, &next, file);
        if (next.copy == site->copy)
            return true;
    }
    return false;
}

// A function's opening line is marked again after its prologue.
static bool opens_function(struct debug_info *info, const struct statement *site)
{
    Dwarf_Die *function = units_find_function(info, site->address, NULL);
    return !site->view && function && function_entry(function) == site->address;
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

    vec_each (site, &statements)
        find_copy(info, site, file);
    vec_sort(&statements, compare_sites);
    scoped_map firsts = {0};
    vec_each (site, &statements) {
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
            (!sites->count || vec_last(sites)->from.address != site->address))
            vec_push(sites,
                     (struct line_site){{site->address, site->copy, site->line, site->is_exact,
                                         .view = site->view, .is_inlined = site->is_inlined,
                                         .may_end_block = may_end_block(info, site, file)}});
    }
    return firsts.count ? NULL : error_new("%s has no code at line %u or after it", file, line);
}
