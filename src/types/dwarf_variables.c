// Variables as seen from an address, and the functions that were inlined.
#include "types/dwarf.h"

#include <string.h>

enum { MAX_NESTING = 256 };

// NULL unless `die` defines a variable or a parameter.
static const char *variable_name(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
        dwarf_hasattr(die, DW_AT_declaration))
        return NULL;
    return die_text(die, DW_AT_name);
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

// `function` may be NULL.
static bool find_global(struct debug_info *info, uint64_t address, Dwarf_Die *function,
                        const char *name, struct value *value)
{
    struct dwarf_unit *unit = units_find(info, address);
    Dwarf_Die *found = function ? find_near(info, function, unit_root(unit), name) : NULL;
    if (!found && unit)
        found = names_find_in_unit(info, unit_root(unit), name, false);
    found = found ? found : names_find_variable(info, name);
    Dwarf_Die dropped;
    if (!found && unit && find_in_scope(unit_root(unit), name, &dropped))
        found = &dropped;
    if (found)
        *value = read_variable(info, found, name, (struct code_point){0});
    return found;
}

bool debug_info_find_global(struct debug_info *info, uint64_t address, const char *name,
                            struct value *value)
{
    return find_global(info, address, units_find_function(info, address, NULL), name, value);
}

static bool find_copy(Dwarf_Die *scope, struct viewpoint from, unsigned nesting, Dwarf_Die *copy)
{
    *copy = *scope;
    if (scope->addr == from.copy)
        return true;
    die_each_child (child, scope)
        if (nesting < MAX_NESTING && scope_contact(child, from.address) &&
            find_copy(child, from, nesting + 1, copy))
            return true;
    return false;
}

static bool is_seen(Dwarf_Die *scope, struct viewpoint from, bool has_parent_ended)
{
    enum contact contact = scope_contact(scope, from.address);
    if (contact && dwarf_tag(scope) == DW_TAG_inlined_subroutine)
        return !from.copy && contact == CONTACT_HOLDS;
    return contact >= (has_parent_ended ? CONTACT_ENDS : CONTACT_EMPTY);
}

// Adds the scopes that are seen, outermost first. Returns the function that has the frame, or NULL.
static Dwarf_Die *list_scopes(struct debug_info *info, struct viewpoint from, struct dies *scopes)
{
    Dwarf_Die *function = units_find_function(info, from.address, NULL), copy;
    if (!function)
        return NULL;
    vec_push(scopes, from.copy && find_copy(function, from, 0, &copy) ? copy : *function);
    for (size_t i = 0; i < scopes->count; i++) {
        Dwarf_Die scope = scopes->items[i];
        bool has_ended = scope_contact(&scope, from.address) == CONTACT_ENDS;
        die_each_child (child, &scope) {
            if (is_seen(child, from, has_ended)) {
                vec_push(scopes, *child);
                break;
            }
        }
    }
    return function;
}

bool debug_info_find_variable(struct debug_info *info, struct viewpoint from, const char *name,
                              struct value *value)
{
    scoped_vec struct dies scopes = {0};
    Dwarf_Die *function = list_scopes(info, from, &scopes);
    for (size_t i = scopes.count; i-- > 0;) {
        Dwarf_Die origin = die_origin(&scopes.items[i]), found;
        if (find_in_scope(&scopes.items[i], name, &found) || find_in_scope(&origin, name, &found)) {
            *value =
                read_variable(info, &found, name,
                              (struct code_point){.function = function, .address = from.address});
            return true;
        }
    }
    if (!scopes.count || scopes.items->addr == function->addr)
        return find_global(info, from.address, function, name, value);
    Dwarf_Die inlined = die_origin(scopes.items);
    return find_global(info, from.address, &inlined, name, value);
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

void debug_info_list_variables(struct debug_info *info, struct viewpoint from,
                               struct strings *names)
{
    scoped_vec struct dies scopes = {0};
    list_scopes(info, from, &scopes);
    scoped_map seen = {0};
    vec_each (scope, &scopes) {
        Dwarf_Die origin = die_origin(scope);
        add_variable_names(&origin, &seen, names);
        add_variable_names(scope, &seen, names);
    }
}

static void add_inlined_copies(struct debug_info *info, Dwarf_Die *scope, unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_inlined_subroutine)
            map_put(&info->inlined, (uintptr_t)die_origin(child).addr, info);
        if (nesting < MAX_NESTING && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                      tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace))
            add_inlined_copies(info, child, nesting + 1);
    }
}

static void list_inlined(struct debug_info *info, struct dwarf_unit *unit)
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
