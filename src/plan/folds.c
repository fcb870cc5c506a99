#include "plan/folds.h"

#include "arch/calls.h"
#include "match/matcher.h"
#include "types/demangle.h"
#include "types/dwarf_folds.h"
#include "types/source_names.h"

#include <inttypes.h>
#include <string.h>

// DWARF of this size is read in about a millisecond.
enum { SMALL_DWARF_BYTES = 256 << 10 };

// The symbols at one address that surely stand for the same function.
struct name_group {
    vec(const struct symbol *) symbols;
    const char *name; // if it has none
    uint64_t jump;
    bool is_function; // of its own, and not just an alias
};

struct name_groups {
    VEC_OF(struct name_group);
};

struct jump {
    const struct function *function;
    const struct jump *next; // to the same target
};

static struct fold no_fold;
static struct fold_member several_members;

static void name_groups_fini(struct name_groups *groups)
{
    vec_each (group, groups)
        vec_fini(&group->symbols);
    vec_fini(groups);
}

#define scoped_name_groups __attribute__((cleanup(name_groups_fini))) struct name_groups

void folds_fini(struct folds *folds)
{
    map_fini(&folds->by_address);
    map_fini(&folds->searched);
    map_fini(&folds->units);
    map_fini(&folds->jumps);
    map_fini(&folds->members);
    map_fini(&folds->namesakes);
}

static void group_names(const struct function *function, struct name_groups *groups)
{
    scoped_arena arena = {0};
    scoped_map numbers = {0};
    for (uint32_t i = 0; i < function->symbol_count; i++) {
        const char *key = source_names_key(&arena, function->symbols[i]->name);
        if (!map_get_text(&numbers, key)) {
            vec_push(groups, (struct name_group){0});
            map_put_text(&numbers, key, (void *)groups->count);
        }
        vec_push(&groups->items[(uintptr_t)map_get_text(&numbers, key) - 1].symbols,
                 function->symbols[i]);
    }
}

static struct function view_of(const struct function *code, const struct name_group *group)
{
    struct function view = *code;
    view.symbols = group->symbols.items;
    view.symbol_count = (uint32_t)group->symbols.count;
    view.is_folded = true;
    return view;
}

// Labels, old versions and the initialisers of thread-local variables are aliases.
static bool may_be_function(const struct symbol *symbol, const struct function *code)
{
    return symbol->type == STT_FUNC && symbol->size == code->size && !symbol->is_old_version &&
           strncmp(symbol->name, "_ZTH", strlen("_ZTH")) != 0;
}

// Libraries make aliases weak, or give one of the two a reserved name.
static bool is_ordinary(const struct symbol *symbol, const struct function *code)
{
    return may_be_function(symbol, code) && symbol->binding != STB_WEAK && symbol->name[0] != '_';
}

// A library's name for calling its own function directly, such as IA__g_free.
static bool is_internal_name(const struct symbol *symbol, const struct function *code)
{
    const struct symbol *public = code->symbols[0];
    return symbol->binding == STB_LOCAL && public->binding != STB_LOCAL &&
           strstr(symbol->name, public->name);
}

bool folds_may_be_distinct(const struct symbol *a, const struct symbol *b)
{
    const struct function code = {.size = a->size};
    const struct symbol *both[] = {a, b};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (!(source_names_is_mangled(both[i]->name) ? may_be_function : is_ordinary)(both[i],
                                                                                      &code))
            return false;
    if (strcmp(a->name, b->name) == 0 || source_names_are_variants(a->name, b->name))
        return false;
    scoped_arena arena = {0};
    return strcmp(source_names_key(&arena, a->name), source_names_key(&arena, b->name)) != 0;
}

bool folds_has_rust(struct image *image)
{
    return image_find_symbol(image, "rust_eh_personality");
}

bool folds_may_be_unseen(struct debug_info *info, const struct function *function)
{
    scoped_arena arena = {0};
    const char *symbol = function->symbol_count ? function->symbols[0]->name : "";
    if (demangle(&arena, symbol).language != NAME_RUST)
        return false;
    // A build that is not optimised has DWARF, as a rule.
    const struct described_function *described =
        debug_info_find_function(info, function->address, symbol);
    return !described || described->is_optimised;
}

// gcc never gives two public functions of C one address, as the program might compare them.
static bool may_have_folded_c(struct folds *folds, const struct function *code)
{
    bool has_ordinary = false;
    for (uint32_t i = 0; i < code->symbol_count; i++) {
        const struct symbol *symbol = code->symbols[i];
        if (is_ordinary(symbol, code) && symbol->binding == STB_LOCAL)
            return true;
        has_ordinary |= is_ordinary(symbol, code);
    }
    return image_facts(folds->image)->linker_may_fold ||
           (has_ordinary && folds_has_rust(folds->image));
}

static void judge_groups(struct folds *folds, const struct function *code,
                         struct name_groups *groups)
{
    bool may_have_folded = may_have_folded_c(folds, code);
    size_t ordinary_count = 0;
    for (uint32_t i = 0; i < code->symbol_count; i++)
        ordinary_count += is_ordinary(code->symbols[i], code);
    // A library in Rust may show that only in its DWARF.
    bool asks_dwarf =
        may_have_folded || (ordinary_count > 1 && image_facts(folds->image)->own_dwarf_size);
    vec_each (group, groups) {
        const struct symbol *symbol = group->symbols.items[0];
        struct function view = view_of(code, group);
        group->is_function = may_be_function(symbol, code);
        if (!group->is_function || source_names_is_mangled(symbol->name))
            continue;
        enum definition definition =
            asks_dwarf ? debug_info_find_definition(folds->info, &view) : DEFINITION_NONE;
        bool goes_by_name = definition == DEFINITION_DROPPED ||
                            (definition == DEFINITION_UNKNOWN && may_have_folded);
        group->is_function = goes_by_name
                                 ? is_ordinary(symbol, code) && !is_internal_name(symbol, code)
                                 : definition == DEFINITION_OWN;
    }
}

// Leaves a group for each function that starts there. The first gets the aliases.
static void list_functions(struct folds *folds, const struct function *code,
                           struct name_groups *functions)
{
    scoped_name_groups groups = {0};
    group_names(code, &groups);
    if (groups.count > 1)
        judge_groups(folds, code, &groups);
    vec_each (group, &groups) {
        if (group->is_function) {
            vec_push(functions, *group);
            *group = (struct name_group){0};
        }
    }
    if (!functions->count)
        vec_push(functions, (struct name_group){0});
    vec_each (group, &groups)
        vec_each (symbol, &group->symbols)
            vec_push(&functions->items->symbols, *symbol);
}

static void index_name(struct folds *folds, struct fold_member *member, const char *name)
{
    scoped_free char *key = xformat("%p %s", (void *)member->fold, name);
    struct fold_member *known = map_get_text(&folds->members, key);
    map_put_text(&folds->members, key, known && known != member ? &several_members : member);
}

static struct fold_member *look_up(const struct folds *folds, const struct fold *fold,
                                   const char *name)
{
    scoped_free char *key = xformat("%p %s", (const void *)fold, name);
    return map_get_text(&folds->members, key);
}

struct fold_member *folds_find_member(const struct folds *folds, const struct fold *fold,
                                      const char *name)
{
    scoped_arena arena = {0};
    struct fold_member *member = look_up(folds, fold, name);
    member = member ? member : look_up(folds, fold, source_names_key(&arena, name));
    return member == &several_members ? NULL : member;
}

static void index_member(struct folds *folds, struct fold_member *member)
{
    scoped_arena arena = {0};
    for (uint32_t i = 0; i < member->function.symbol_count; i++) {
        const char *symbol = member->function.symbols[i]->name;
        struct demangled name = demangle(&arena, symbol);
        index_name(folds, member, symbol);
        index_name(folds, member, source_names_key(&arena, symbol));
        if (name.language != NAME_PLAIN)
            index_name(folds, member, name.name);
        member->fold->is_merged |= name.language == NAME_RUST ||
                                   (name.language == NAME_PLAIN && folds_has_rust(folds->image));
    }
}

// Overloads are shown with their parameters.
static const char *name_member(struct folds *folds, const struct fold *fold, const char *symbol)
{
    struct demangled name = demangle(folds->arena, source_names_base(folds->arena, symbol));
    if (matcher_is_fragment(symbol))
        return arena_format(folds->arena, "%s%s", name.name, demangle_find_clone_suffix(symbol));
    return look_up(folds, fold, name.name) == &several_members ? name.with_parameters : name.name;
}

static struct fold *make_fold(struct folds *folds, const struct function *code,
                              const struct name_groups *groups)
{
    if (groups->count < 2)
        return &no_fold;
    struct fold *fold = arena_new(folds->arena, struct fold);
    fold->code = code;
    fold->members = arena_alloc(folds->arena, groups->count, sizeof *fold->members);
    vec_each (group, groups) {
        struct fold_member *member = &fold->members[fold->member_count];
        *member = (struct fold_member){fold, view_of(code, group), group->name, group->jump,
                                       fold->member_count};
        fold->member_count++;
        member->function.symbols =
            arena_copy(folds->arena, group->symbols.items, group->symbols.count, sizeof(void *));
        index_member(folds, member);
        fold->is_redirected |= group->jump || group->name;
        if (group->jump)
            map_put(&folds->by_address, group->jump, fold);
    }
    for (struct fold_member *member = fold->members; member < fold->members + groups->count;
         member++)
        member->name = name_member(folds, fold, member->name ?: member->function.symbols[0]->name);
    return fold;
}

static bool is_foldable(const struct folds *folds, const struct function *function)
{
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (function->symbols[i]->type == STT_GNU_IFUNC)
            return false;
    return function->symbol_count && !image_facts(folds->image)->is_go;
}

struct fold *folds_find(struct folds *folds, const struct function *function)
{
    struct fold *fold =
        folds->by_address.count ? map_get(&folds->by_address, function->address) : NULL;
    if (fold)
        return fold == &no_fold ? NULL : fold;
    if (function->symbol_count < 2 || !is_foldable(folds, function) ||
        (function->symbol_count == 2 &&
         source_names_are_variants(function->symbols[0]->name, function->symbols[1]->name)))
        return NULL;
    scoped_name_groups groups = {0};
    list_functions(folds, function, &groups);
    fold = make_fold(folds, function, &groups);
    map_put(&folds->by_address, function->address, fold);
    return fold == &no_fold ? NULL : fold;
}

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
        group_names(jump->function, &groups);
        vec_each (group, &groups) {
            struct function view = view_of(code, group);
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
    if (!code || !is_foldable(folds, code) || map_get(&folds->by_address, code->address) ||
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
    list_functions(folds, code, &members);
    vec_each (other, &others)
        vec_push(&members, *other);
    others.count = 0;
    struct fold *fold = make_fold(folds, code, &members);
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

const char *folds_name_code(struct folds *folds, struct arena *arena,
                            const struct function *function, const char *name)
{
    const struct fold *fold = folds_find(folds, function);
    if (!fold)
        return name;
    const char *other = fold->members[strcmp(fold->members[0].name, name) == 0].name;
    return fold->member_count == 2 ? arena_format(arena, "%s (folded with %s)", name, other)
                                   : arena_format(arena, "%s (folded with %s and %u more)", name,
                                                  other, fold->member_count - 2);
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
