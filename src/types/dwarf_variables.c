// Variables as seen from an address, and the functions that were inlined.
#include "types/dwarf.h"
#include "types/source_names.h"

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

static struct location read_variable(struct debug_info *info, Dwarf_Die *variable, const char *name,
                                     struct code_point point)
{
    Dwarf_Die origin = die_origin(variable);
    enum language language = die_language(&origin, die_language(variable, LANGUAGE_CXX));
    struct location location =
        locations_read(info, variable, types_of(info, variable, language), point);
    location.value.name = arena_strdup(&info->arena, name);
    return location;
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
    if (!found && unit && die_language(unit_root(unit), LANGUAGE_OTHER) == LANGUAGE_GO) {
        // The unit has the name of its package.
        scoped_free char *qualified =
            xformat("%s.%s", die_text(unit_root(unit), DW_AT_name) ?: "", name);
        found = names_find_variable(info, qualified);
    }
    if (!found && unit)
        found = names_find_in_unit(info, unit_root(unit), name, false);
    found = found ? found : names_find_variable(info, name);
    Dwarf_Die dropped;
    if (!found && unit && find_in_scope(unit_root(unit), name, &dropped))
        found = &dropped;
    if (found)
        *value = read_variable(info, found, name, (struct code_point){0}).value;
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

static bool is_optimised(Dwarf_Die *function)
{
    Dwarf_Die root;
    const char *producer =
        dwarf_diecu(function, &root, NULL, NULL) ? die_text(&root, DW_AT_producer) : NULL;
    if (producer && strncmp(producer, "GNU", strlen("GNU")) == 0)
        return producer_optimises(producer);
    if (producer && strncmp(producer, "Go ", strlen("Go ")) == 0)
        return !strstr(producer, " -N");
    return dwarf_hasattr(function, DW_AT_call_all_calls) ||
           dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
}

// 0 for a parameter, which is there from the start.
static uint64_t declaration_line(Dwarf_Die *variable)
{
    uint64_t line = 0;
    if (dwarf_tag(variable) == DW_TAG_variable)
        die_number(variable, DW_AT_decl_line, &line);
    return line;
}

struct local {
    Dwarf_Die die; // has no `addr` if there is none
    uint64_t line;
    bool hides_another;
};

// The last one that is declared before the line, in any block.
static void find_latest(Dwarf_Die *scope, const char *name, unsigned line, bool has_outer,
                        unsigned nesting, struct local *latest)
{
    Dwarf_Die own;
    bool has_own = find_in_scope(scope, name, &own) && declaration_line(&own) < line;
    if (has_own && (!latest->die.addr || declaration_line(&own) > latest->line))
        *latest = (struct local){own, declaration_line(&own), has_outer};
    die_each_child (child, scope)
        if (nesting < MAX_NESTING && dwarf_tag(child) == DW_TAG_lexical_block)
            find_latest(child, name, line, has_outer || has_own, nesting + 1, latest);
}

// The innermost one that is declared before the line, else the innermost.
static struct local find_seen(const struct dies *scopes, const char *name, unsigned line)
{
    struct local seen = {0};
    for (size_t i = scopes->count; i-- > 0;) {
        Dwarf_Die origin = die_origin(&scopes->items[i]), found;
        if (!find_in_scope(&scopes->items[i], name, &found) &&
            !find_in_scope(&origin, name, &found))
            continue;
        struct local local = {found, .line = declaration_line(&found)};
        if (!line || local.line < line)
            return local;
        seen = seen.die.addr ? seen : local;
    }
    return seen;
}

static bool is_static(const struct value *value)
{
    return value->place.address && !value_registers(value);
}

// An optimiser moves instructions from line to line. Only views say what a variable holds as a line
// starts, and they do not follow stores to one that lives in memory.
static bool may_be_stale(Dwarf_Die *variable, const struct location *location, bool is_optimised)
{
    const struct type *type = location->value.type;
    bool is_parameter = dwarf_tag(variable) == DW_TAG_formal_parameter;
    bool is_constant = type_is_const(type) || type_strip(type)->kind == TYPE_REFERENCE ||
                       strcmp(location->value.name, "this") == 0;
    if (!location->value.place.address)
        return location->is_idle_pointer || (!location->is_of_view && !is_constant);
    if (!is_optimised || is_static(&location->value) || (is_parameter && is_constant) ||
        (type->kind == TYPE_QUALIFIED && strcmp(type->name, "volatile") == 0))
        return false;
    return location->is_fixed || !location->is_of_view || type_size(type) > sizeof(uint64_t);
}

static bool find_local(struct debug_info *info, Dwarf_Die *function, const struct dies *scopes,
                       struct viewpoint from, const char *name, struct value *value)
{
    struct local seen = find_seen(scopes, name, from.line), latest = {0};
    // The blocks that hold an instruction need not be those of a statement that starts there.
    bool is_moved = from.line && is_optimised(function);
    if (is_moved)
        find_latest(scopes->items, name, from.line, false, 0, &latest);
    bool is_unseen = latest.die.addr && (!seen.die.addr || seen.line >= from.line ||
                                         (latest.line > seen.line && !latest.hides_another));
    struct local local = is_unseen ? latest : seen;
    if (!local.die.addr)
        return false;
    struct code_point point = {function, from.address, from.has_view, from.view};
    struct location location = read_variable(info, &local.die, name, point);
    location.is_of_view &=
        !from.is_jump_target || (!from.may_end_block && views_agree(&local.die, point));
    // One description for its whole scope says nothing of other addresses.
    Dwarf_Attribute attribute;
    bool is_out_of_scope =
        is_unseen &&
        dwarf_formblock(dwarf_attr(&local.die, DW_AT_location, &attribute), &(Dwarf_Block){0}) == 0;
    if (!seen.die.addr && find_global(info, from.address, function, name, value)) {
        value->is_guessed = !is_out_of_scope && location.state == LOCATION_FOUND;
        return true;
    }
    *value = location.value;
    if (!from.line || is_static(value))
        return true;
    if (local.line >= from.line || is_out_of_scope)
        *value = (struct value){value->name, .type = value->type};
    else if (value->place.kind != PLACE_NONE || value->pointee)
        value->is_guessed |= latest.hides_another || may_be_stale(&local.die, &location, is_moved);
    return true;
}

// Go calls a variable that it has moved to the heap `&name`. A parameter keeps a stale copy as
// well.
static bool find_escaped(struct debug_info *info, Dwarf_Die *function, const struct dies *scopes,
                         struct viewpoint from, const char *name, struct value *value)
{
    if (die_language(function, LANGUAGE_OTHER) != LANGUAGE_GO)
        return false;
    scoped_free char *pointer_name = xformat("&%s", name);
    struct local escaped = find_seen(scopes, pointer_name, from.line);
    struct value pointer;
    if (!escaped.die.addr || find_seen(scopes, name, from.line).line > escaped.line ||
        !find_local(info, function, scopes, from, pointer_name, &pointer) ||
        !value_dereference(&info->arena, &pointer, value))
        return false;
    value->name = arena_strdup(&info->arena, name);
    return true;
}

bool debug_info_find_variable(struct debug_info *info, struct viewpoint from, const char *name,
                              struct value *value)
{
    scoped_vec struct dies scopes = {0};
    Dwarf_Die *function = list_scopes(info, from, &scopes);
    if (function && (find_escaped(info, function, &scopes, from, name, value) ||
                     find_local(info, function, &scopes, from, name, value)))
        return true;
    if (!function || scopes.items->addr == function->addr)
        return find_global(info, from.address, function, name, value);
    Dwarf_Die inlined = die_origin(scopes.items);
    return find_global(info, from.address, &inlined, name, value);
}

static void add_variable_names(Dwarf_Die *scope, struct map *seen, struct strings *names)
{
    die_each_child (child, scope) {
        const char *name = variable_name(child);
        name = name && *name == '&' ? name + 1 : name; // as in find_escaped()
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

// A thunk, or a variant of a constructor or destructor, that holds the body is traced as the
// function.
static bool is_own_body(Dwarf_Die *holder, Dwarf_Die *copy)
{
    const char *name = die_text(holder, DW_AT_name);
    if (name && name[0] == '~')
        return strcmp(name, die_text(copy, DW_AT_name) ?: "") == 0;
    const char *symbol = die_text(holder, DW_AT_linkage_name);
    return symbol && (strncmp(symbol, "_ZT", strlen("_ZT")) == 0 ||
                      source_names_are_variants(symbol, die_text(copy, DW_AT_linkage_name) ?: ""));
}

// `is_whole` says that the scope is a function, or its own body.
static void add_inlined_copies(struct debug_info *info, Dwarf_Die *scope, bool is_whole,
                               unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        bool is_own = tag == DW_TAG_inlined_subroutine && is_whole && is_own_body(scope, child);
        if (tag == DW_TAG_inlined_subroutine && !is_own)
            map_put(&info->inlined, (uintptr_t)die_origin(child).addr, info);
        if (nesting < MAX_NESTING && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                      tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace))
            add_inlined_copies(info, child, is_own || tag == DW_TAG_subprogram, nesting + 1);
    }
}

static void list_inlined(struct debug_info *info, struct dwarf_unit *unit)
{
    if (!unit->has_inlined_list)
        add_inlined_copies(info, unit_root(unit), false, 0);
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
