// The folds that only DWARF shows (plan/folds.h).
#include "arch/calls.h"
#include "match/matcher.h"
#include "plan/name_groups.h"
#include "types/demangle.h"
#include "types/dwarf_folds.h"
#include "types/source_names.h"

#include <inttypes.h>
#include <string.h>

// DWARF of this size is read in about a millisecond.
enum { SMALL_DWARF_BYTES = 256 << 10 };

struct jump {
    const struct function *function;
    const struct jump *next; // to the same target
};

// gcc describes no code for the jump that it leaves, which lies among the unit's other functions.
static bool note_jump(struct folds *folds, const struct function *function)
{
    uint64_t target = function->symbol_count ? calls_find_jump(folds->image, function) : 0;
    if (!target || debug_info_has_function(folds->info, function->address))
        return false;
    struct jump jump = {function, map_get(&folds->jumps, target)};
    for (const struct jump *known = jump.next; known; known = known->next)
        if (known->function == function)
            return false;
    map_put(&folds->jumps, target, arena_copy(folds->arena, &jump, 1, sizeof jump));
    return true;
}

static void list_jumps(struct folds *folds, const void *unit)
{
    if (map_get(&folds->units, (uintptr_t)unit))
        return;
    map_put(&folds->units, (uintptr_t)unit, folds);
    scoped_vec struct addresses starts = {0};
    debug_info_list_unit(unit, &starts);
    size_t count;
    const struct function *all = image_functions(folds->image, &count);
    vec_each (start, &starts) {
        size_t rank = ADDRESS_RANK(all, count, *start);
        for (size_t next = rank; next < count && note_jump(folds, &all[next]);)
            next++;
        for (size_t before = rank; before > 1 && note_jump(folds, &all[before - 2]);)
            before--;
    }
}

static void add_jumps(struct folds *folds, const struct function *code, struct name_groups *members)
{
    for (const struct jump *jump = map_get(&folds->jumps, code->address); jump; jump = jump->next) {
        scoped_name_groups groups = {0};
        name_groups_add(jump->function, &groups);
        vec_each (group, &groups) {
            struct function view = name_group_view(code, group);
            if (strncmp(view.symbols[0]->name, "_ZT", strlen("_ZT")) == 0 ||
                debug_info_find_definition(folds->info, &view) != DEFINITION_OWN)
                continue;
            group->jump = jump->function->address;
            vec_push(members, *group);
            *group = (struct name_group){0};
        }
    }
}

static bool has_name(struct arena *arena, const struct function *function, const char *name)
{
    const char *key = source_names_key(arena, name);
    for (uint32_t i = 0; function && i < function->symbol_count; i++) {
        const char *symbol = function->symbols[i]->name;
        if (strcmp(source_names_key(arena, symbol), key) == 0 ||
            strcmp(demangle(arena, symbol).name, name) == 0)
            return true;
    }
    return false;
}

// Whether the unit shows `name` to be a symbol of `clone`, or folded into some other function than
// the one that was cloned.
static bool is_accounted_for(struct folds *folds, const void *unit, const struct function *clone,
                             const char *name)
{
    scoped_arena arena = {0};
    scoped_vec struct addresses starts = {0};
    debug_info_list_unit(unit, &starts);
    const char *own = source_names_base(&arena, clone->symbols[0]->name);
    vec_each (start, &starts) {
        const struct function *function = image_function_at(folds->image, *start);
        bool is_there = function && function->symbol_count > 1 && has_name(&arena, function, name);
        for (const struct jump *jump = map_get(&folds->jumps, *start); jump; jump = jump->next)
            is_there |= has_name(&arena, jump->function, name);
        if (is_there)
            return function == clone || !has_name(&arena, function, own);
    }
    return false;
}

static bool is_rewritten(const char *symbol)
{
    const char *suffix = demangle_find_clone_suffix(symbol);
    return suffix && (strstr(suffix, ".constprop") || strstr(suffix, ".isra")) &&
           !matcher_is_fragment(symbol);
}

static void add_vanished(struct folds *folds, const void *unit, const struct function *code,
                         struct name_groups *members)
{
    if (!is_rewritten(code->symbols[0]->name))
        return;
    scoped_vec struct strings names = {0};
    debug_info_list_lookalikes(folds->info, code->address, &names);
    vec_each (name, &names)
        if (!is_accounted_for(folds, unit, code, *name))
            vec_push(members, (struct name_group){.name = arena_strdup(folds->arena, *name)});
}

static void list_namesakes(struct folds *folds)
{
    scoped_map firsts = {0};
    size_t count;
    for (const struct symbol *symbol = image_own_symbols(folds->image, &count); count--; symbol++) {
        if (symbol->type != STT_FUNC || symbol->binding != STB_LOCAL ||
            source_names_is_mangled(symbol->name))
            continue;
        scoped_free char *key = xformat("%" PRIx64 " %s", symbol->address, symbol->name);
        if (map_get_text(&firsts, key))
            map_put(&folds->namesakes, symbol->address, (void *)symbol);
        map_put_text(&firsts, key, folds);
    }
    folds->has_namesakes = true;
}

// Static functions of C may share a name, and differ in their types.
static bool add_namesake(struct folds *folds, const struct function *code,
                         struct name_groups *members)
{
    if (!image_facts(folds->image)->linker_may_fold ||
        code->symbols[code->symbol_count - 1]->binding != STB_LOCAL ||
        source_names_is_mangled(code->symbols[0]->name))
        return false;
    if (!folds->has_namesakes)
        list_namesakes(folds);
    const struct symbol *symbol = map_get(&folds->namesakes, code->address);
    if (!symbol || !debug_info_has_namesakes(folds->info, code, symbol->name))
        return false;
    vec_push(members, (struct name_group){.name = symbol->name});
    return true;
}

static void search_code(struct folds *folds, const struct function *code)
{
    if (!code || !folds_may_hold(folds, code) || map_get(&folds->by_address, code->address) ||
        map_get(&folds->searched, code->address))
        return;
    map_put(&folds->searched, code->address, folds);
    const void *unit = debug_info_has_function(folds->info, code->address)
                           ? debug_info_find_gcc_unit(folds->info, code->address)
                           : NULL;
    scoped_name_groups others = {0};
    if (unit) {
        list_jumps(folds, unit);
        add_jumps(folds, code, &others);
        add_vanished(folds, unit, code, &others);
    }
    bool has_namesake = add_namesake(folds, code, &others);
    if (!others.count)
        return;
    scoped_name_groups members = {0};
    name_groups_add_functions(folds, code, &members);
    vec_each (other, &others)
        vec_push(&members, *other);
    others.count = 0;
    struct fold *fold = folds_make(folds, code, &members);
    fold->is_merged |= has_namesake;
    map_put(&folds->by_address, code->address, fold);
}

void folds_search(struct folds *folds, const struct function *function)
{
    uint64_t target = calls_find_jump(folds->image, function);
    const struct function *code = target ? image_function_at(folds->image, target) : NULL;
    if (code && code->address == target && !debug_info_has_function(folds->info, function->address))
        search_code(folds, code);
    search_code(folds, function);
}

bool folds_is_suspect(const struct folds *folds, const struct function *function)
{
    return function->symbol_count &&
           (calls_find_jump(folds->image, function) || is_rewritten(function->symbols[0]->name));
}

bool folds_are_cheap(const struct folds *folds)
{
    uint64_t size = image_facts(folds->image)->own_dwarf_size;
    return size && size <= SMALL_DWARF_BYTES;
}

const char *folds_find_keeper(struct folds *folds, const char *name)
{
    size_t count;
    for (const struct function *function = image_functions(folds->image, &count); count--;
         function++) {
        if (!function->symbol_count || !is_rewritten(function->symbols[0]->name))
            continue;
        folds_search(folds, function);
        const struct fold *fold = folds_find(folds, function);
        for (uint32_t i = 1; fold && i < fold->member_count; i++)
            if (strcmp(fold->members[i].name, name) == 0)
                return fold->members[0].name;
    }
    return NULL;
}
