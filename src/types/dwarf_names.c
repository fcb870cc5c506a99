// Qualified names. A DIE does not know its parent, so that is found from the unit's root down, by
// bisecting the children of each scope on the way.
#include "image/split_units.h"
#include "types/dwarf.h"

#include <string.h>

enum { MAX_NESTING = 32 };

struct name_scope {
    bool has_children;
    struct dies children;
    const char *prefix; // "geo::Shape::"
    bool is_indexed;
    struct map types, variables; // of a unit, by qualified name
};

static struct name_scope *scope_of(struct debug_info *info, Dwarf_Die *die)
{
    struct name_scope *scope = map_get(&info->scopes, (uintptr_t)die->addr);
    if (!scope) {
        scope = arena_new(&info->arena, struct name_scope);
        map_put(&info->scopes, (uintptr_t)die->addr, scope);
    }
    return scope;
}

static const struct dies *children_of(struct debug_info *info, Dwarf_Die *die)
{
    struct name_scope *scope = scope_of(info, die);
    if (!scope->has_children) {
        scope->has_children = true;
        die_each_child (child, die)
            vec_push(&scope->children, *child);
    }
    return &scope->children;
}

void names_fini(struct debug_info *info)
{
    map_each (entry, &info->scopes) {
        struct name_scope *scope = entry->value;
        vec_fini(&scope->children);
        map_fini(&scope->types);
        map_fini(&scope->variables);
    }
    map_fini(&info->imported);
    map_fini(&info->scopes);
    map_fini(&info->named_types);
    map_fini(&info->named_variables);
    map_fini(&info->named_functions);
}

// The declaration that a definition completes, which is the one inside the scope.
static Dwarf_Die declaration_of(Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(die), declaration;
    return die_reference(&origin, DW_AT_specification, &declaration) ? declaration : origin;
}

bool names_parent(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die wanted = declaration_of(die);
    if (!dwarf_diecu(&wanted, parent, NULL, NULL))
        return false;
    for (;;) {
        const struct dies *children = children_of(info, parent);
        size_t low = 0, high = children->count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (children->items[middle].addr <= wanted.addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == 0 || children->items[low - 1].addr == wanted.addr)
            return low > 0;
        *parent = children->items[low - 1];
    }
}

static const char *own_name(Dwarf_Die *die)
{
    Dwarf_Die definition;
    const char *name = die_text(die, DW_AT_name);
    if (!name && die_reference(die, DW_AT_signature, &definition))
        name = die_text(&definition, DW_AT_name);
    return !name && dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : name;
}

// What comes before the name of `die`.
static const char *prefix_of(struct debug_info *info, Dwarf_Die *die, unsigned nesting)
{
    Dwarf_Die parent;
    if (nesting > MAX_NESTING || !names_parent(info, die, &parent) ||
        (dwarf_tag(&parent) != DW_TAG_namespace && !die_is_record(&parent)))
        return "";
    struct name_scope *scope = scope_of(info, &parent);
    if (!scope->prefix) {
        const char *outer = prefix_of(info, &parent, nesting + 1), *name = own_name(&parent);
        scope->prefix = name ? arena_format(&info->arena, "%s%s::", outer, name) : outer;
    }
    return scope->prefix;
}

const char *names_qualified(struct debug_info *info, Dwarf_Die *die)
{
    const char *name = own_name(die);
    const char *prefix = name ? prefix_of(info, die, 0) : "";
    return *prefix ? arena_format(&info->arena, "%s%s", prefix, name) : name;
}

static bool defines_type(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return (die_is_record(die) || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef ||
            tag == DW_TAG_base_type) &&
           (!dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_signature));
}

static bool defines_variable(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_variable &&
           (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value));
}

struct index {
    struct debug_info *info;
    struct map *types, *variables;
    struct map *imported; // the shared units that were read already
    struct strbuf path;
};

static void remember(struct index *index, struct map *map, const char *name, Dwarf_Die *die)
{
    if (name && !map_get_text(map, name))
        map_put_text(map, name, arena_copy(&index->info->arena, die, 1, sizeof *die));
}

static void remember_prototype(struct index *index, Dwarf_Die *die)
{
    if (!dwarf_hasattr(die, DW_AT_prototyped) || !dwarf_hasattr(die, DW_AT_declaration) ||
        !dwarf_hasattr(die, DW_AT_external))
        return;
    const char *symbol = die_text(die, DW_AT_linkage_name);
    remember(index, &index->info->named_functions, symbol ? symbol : dwarf_diename(die), die);
}

static void index_scope(struct index *index, Dwarf_Die *scope, unsigned nesting)
{
    size_t start = index->path.length;
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        Dwarf_Die unit;
        if (tag == DW_TAG_imported_unit && nesting < MAX_NESTING &&
            die_reference(child, DW_AT_import, &unit) &&
            !map_get(index->imported, (uintptr_t)unit.addr)) {
            map_put(index->imported, (uintptr_t)unit.addr, index);
            index_scope(index, &unit, nesting + 1);
        }
        if (tag == DW_TAG_subprogram)
            remember_prototype(index, child);
        bool is_scope = tag == DW_TAG_namespace || die_is_record(child);
        struct map *map = defines_type(child)       ? index->types
                          : defines_variable(child) ? index->variables
                                                    : NULL;
        const char *name = map || is_scope ? own_name(child) : NULL;
        if (!name)
            continue;
        bool is_elsewhere = dwarf_hasattr(child, DW_AT_specification) ||
                            dwarf_hasattr(child, DW_AT_abstract_origin);
        if (is_elsewhere && !start)
            name = names_qualified(index->info, child);
        strbuf_add(&index->path, name);
        if (map)
            remember(index, map, strbuf_text(&index->path), child);
        if (is_scope && nesting < MAX_NESTING) {
            // What an anonymous namespace holds is written without it.
            if (tag == DW_TAG_namespace && !dwarf_hasattr(child, DW_AT_name))
                strbuf_truncate(&index->path, start);
            else
                strbuf_add(&index->path, "::");
            index_scope(index, child, nesting + 1);
        }
        strbuf_truncate(&index->path, start);
    }
}

static Dwarf_Die *find_anywhere(struct debug_info *info, struct map *map, const char *name)
{
    struct index index = {info, &info->named_types, &info->named_variables, &info->imported, {0}};
    Dwarf *dwarf = image_dwarf(info->image);
    Dwarf_Die *found;
    while (!(found = map_get_text(map, name)) && dwarf && !info->is_all_indexed) {
        Dwarf_Die root;
        uint8_t type;
        if (dwarf_get_units(dwarf, info->last_indexed, &info->last_indexed, NULL, &type, NULL,
                            NULL) != 0)
            info->is_all_indexed = true;
        else if (type != DW_UT_partial &&
                 split_units_find_root(info->image, info->last_indexed, &root))
            index_scope(&index, &root, 0);
    }
    strbuf_fini(&index.path);
    return found;
}

Dwarf_Die *names_find_type(struct debug_info *info, const char *name)
{
    return find_anywhere(info, &info->named_types, name);
}

Dwarf_Die *names_find_variable(struct debug_info *info, const char *name)
{
    return find_anywhere(info, &info->named_variables, name);
}

Dwarf_Die *names_find_prototype(struct debug_info *info, const char *symbol)
{
    return find_anywhere(info, &info->named_functions, symbol);
}

Dwarf_Die *names_find_in_unit(struct debug_info *info, Dwarf_Die *root, const char *name,
                              bool is_type)
{
    struct name_scope *scope = scope_of(info, root);
    if (!scope->is_indexed) {
        scope->is_indexed = true;
        scoped_map imported = {0};
        struct index index = {info, &scope->types, &scope->variables, &imported, {0}};
        index_scope(&index, root, 0);
        strbuf_fini(&index.path);
    }
    return map_get_text(is_type ? &scope->types : &scope->variables, name);
}
