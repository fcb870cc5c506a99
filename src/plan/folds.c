#include "plan/folds.h"

#include "match/matcher.h"
#include "plan/name_groups.h"
#include "types/demangle.h"
#include "types/dwarf_folds.h"
#include "types/source_names.h"

#include <string.h>

static struct fold no_fold;
static struct fold_member several_members;

void name_groups_fini(struct name_groups *groups)
{
    vec_each (group, groups)
        vec_fini(&group->symbols);
    vec_fini(groups);
}

void folds_fini(struct folds *folds)
{
    map_fini(&folds->by_address);
    map_fini(&folds->searched);
    map_fini(&folds->units);
    map_fini(&folds->jumps);
    map_fini(&folds->members);
    map_fini(&folds->namesakes);
}

void name_groups_add(const struct function *function, struct name_groups *groups)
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

struct function name_group_view(const struct function *code, const struct name_group *group)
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

// Where only the compiler folds, an external function of C++ that DWARF lacks is an alias.
static bool is_mangled_alias(struct folds *folds, const struct function *view)
{
    const struct image_facts *facts = image_facts(folds->image);
    return view->symbols[0]->binding == STB_GLOBAL && !facts->linker_may_fold &&
           facts->own_dwarf_size &&
           debug_info_find_definition(folds->info, view) == DEFINITION_NONE;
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
        struct function view = name_group_view(code, group);
        group->is_function = may_be_function(symbol, code);
        if (!group->is_function)
            continue;
        if (source_names_is_mangled(symbol->name)) {
            group->is_function = !is_mangled_alias(folds, &view);
            continue;
        }
        enum definition definition =
            asks_dwarf ? debug_info_find_definition(folds->info, &view) : DEFINITION_NONE;
        bool goes_by_name = definition == DEFINITION_DROPPED ||
                            (definition == DEFINITION_UNKNOWN && may_have_folded);
        group->is_function = goes_by_name
                                 ? is_ordinary(symbol, code) && !is_internal_name(symbol, code)
                                 : definition == DEFINITION_OWN;
    }
}

void name_groups_add_functions(struct folds *folds, const struct function *code,
                               struct name_groups *functions)
{
    scoped_name_groups groups = {0};
    name_groups_add(code, &groups);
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

struct fold *folds_make(struct folds *folds, const struct function *code,
                        const struct name_groups *groups)
{
    if (groups->count < 2)
        return &no_fold;
    struct fold *fold = arena_new(folds->arena, struct fold);
    fold->code = code;
    fold->members = arena_alloc(folds->arena, groups->count, sizeof *fold->members);
    vec_each (group, groups) {
        struct fold_member *member = &fold->members[fold->member_count];
        *member = (struct fold_member){fold, name_group_view(code, group), group->name, group->jump,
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

bool folds_may_hold(const struct folds *folds, const struct function *function)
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
    if (function->symbol_count < 2 || !folds_may_hold(folds, function) ||
        (function->symbol_count == 2 &&
         source_names_are_variants(function->symbols[0]->name, function->symbols[1]->name)))
        return NULL;
    scoped_name_groups groups = {0};
    name_groups_add_functions(folds, function, &groups);
    fold = folds_make(folds, function, &groups);
    map_put(&folds->by_address, function->address, fold);
    return fold == &no_fold ? NULL : fold;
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
