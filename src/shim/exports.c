#include "shim/exports.h"

#include "arch/analysis.h"
#include "base/map.h"

#include <ctype.h>
#include <string.h>

static const struct export libc_hooks[] = {
    {.symbol = "dlclose", .hook = HOOK_DLCLOSE},
    {.symbol = "dlsym", .hook = HOOK_DLSYM},
    {.symbol = "prctl", .hook = HOOK_PRCTL},
    {.symbol = "syscall", .hook = HOOK_SYSCALL},
    {.symbol = "mmap", .hook = HOOK_MMAP},
    {.symbol = "mmap64", .hook = HOOK_MMAP},
    {.symbol = "munmap", .hook = HOOK_MUNMAP},
    {.symbol = "mremap", .hook = HOOK_MREMAP},
    {.symbol = "remap_file_pages", .hook = HOOK_REMAP_FILE_PAGES},
    {.symbol = "mprotect", .hook = HOOK_MPROTECT},
    {.symbol = "pkey_mprotect", .hook = HOOK_PKEY_MPROTECT},
    {.symbol = "madvise", .hook = HOOK_MADVISE},
    {.symbol = "posix_madvise", .hook = HOOK_MADVISE},
    {.symbol = "process_madvise", .hook = HOOK_PROCESS_MADVISE},
    {.symbol = "shmat", .hook = HOOK_SHMAT},
    {.symbol = "shmdt", .hook = HOOK_SHMDT},
};

static const struct export cxx_hooks[] = {
    {.symbol = "__cxa_guard_acquire", .hook = HOOK_GUARD_ACQUIRE},
    {.symbol = "__cxa_guard_release", .hook = HOOK_GUARD_RELEASE},
    {.symbol = "__cxa_guard_abort", .hook = HOOK_GUARD_ABORT},
    {.symbol = "__cxa_begin_catch", .hook = HOOK_CATCH},
};

struct export_finder {
    struct shim *shim;
    struct map by_address, by_alias; // -> struct shimmed
    struct map exported, refused;    // a struct shimmed -> itself, and the reason
};

static bool is_code(const struct symbol *symbol)
{
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || symbol->type == STT_NOTYPE;
}

static const char *refuse_name(const char *name, const char *version)
{
    if (!strcmp(name, "_init") || !strcmp(name, "_fini"))
        return "the loader calls it by its address";
    if (!strncmp(name, "graft_shim_", strlen("graft_shim_")) ||
        !strcmp(name, "__asan_default_options"))
        return "a shim has a symbol of that name itself";
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '@')
            return "the linker can't spell its name";
    for (const char *at = version; at && *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_.", *at))
            return "the linker can't spell its version";
    return NULL;
}

static void add_symbol(struct export_finder *finder, const struct symbol *symbol)
{
    struct shim *shim = finder->shim;
    struct shimmed *function = map_get(&finder->by_address, symbol->address);
    // Two IFUNCs that choose among the same code are one function to the plan.
    if (!function && symbol->type == STT_GNU_IFUNC)
        function = map_get_text(&finder->by_alias, symbol->name);
    if (!function)
        return;
    const char *version = image_version_name(shim->library, symbol->version);
    const char *refusal = refuse_name(symbol->name, version);
    if (refusal) {
        map_put(&finder->refused, (uintptr_t)function, (void *)refusal);
        return;
    }
    map_put(&finder->exported, (uintptr_t)function, function);
    function->is_bound_inside |= symbol->is_protected;
    vec_push(&shim->exports,
             (struct export){symbol->name, version, symbol->is_old_version, .function = function});
}

bool exports_is_bound_inside(struct image *library, uint64_t address)
{
    const struct function *function = image_function_at(library, address);
    return (image_dynamic_value(library, DT_FLAGS) & DF_SYMBOLIC) ||
           (function && analysis_is_called_directly(library, function));
}

static void add_function(struct export_finder *finder, struct shimmed *function)
{
    struct shim *shim = finder->shim;
    const struct subject *subject = function->entry.class->subject;
    if (map_get(&finder->exported, (uintptr_t)function)) {
        function->is_bound_inside |= exports_is_bound_inside(shim->library, subject->address);
        vec_push(&shim->functions, function);
        return;
    }
    const char *refusal = map_get(&finder->refused, (uintptr_t)function);
    if (!refusal && shim->takes_all_exported)
        return;
    vec_push(
        &shim->skipped,
        (struct skipped){
            subject->name, subject->object,
            arena_format(
                &shim->arena, "it can't be interposed: %s",
                refusal ? refusal
                        : "it is hidden or static, so calls to it are bound inside the library")});
}

// The library may be the one that has the function, in several versions.
static void add_watched(struct shim *shim, struct export watched)
{
    bool is_there = false;
    vec_each (export, &shim->exports) {
        if (strcmp(export->symbol, watched.symbol) != 0)
            continue;
        export->hook = watched.hook;
        export->span_bytes = watched.span_bytes;
        is_there = true;
    }
    if (!is_there)
        vec_push(&shim->exports, watched);
}

void exports_find(struct shim *shim, const struct object_plan *object)
{
    struct export_finder finder = {.shim = shim};
    scoped_vec vec(struct shimmed *) planned = {0};
    vec_each (probe, &object->probes) {
        const struct subject *subject = probe->on_hit->subject;
        if (map_get(&finder.by_address, subject->address))
            continue;
        struct shimmed *function = arena_new(&shim->arena, struct shimmed);
        *function =
            (struct shimmed){probe, {.class = probe->on_hit}, {.class = probe->on_return}, false};
        vec_push(&planned, function);
        map_put(&finder.by_address, subject->address, function);
        for (uint32_t i = 0; i < subject->alias_count; i++)
            map_put_text(&finder.by_alias, subject->aliases[i], function);
    }
    size_t count;
    const struct symbol *symbols = image_own_symbols(shim->library, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->is_dynamic && symbol->binding != STB_LOCAL && is_code(symbol))
            add_symbol(&finder, symbol);
    vec_each (function, &planned)
        add_function(&finder, *function);
    for (size_t i = 0; i < COUNT_OF(libc_hooks); i++)
        add_watched(shim, libc_hooks[i]);
    map_fini(&finder.by_address);
    map_fini(&finder.by_alias);
    map_fini(&finder.exported);
    map_fini(&finder.refused);
}

struct export *exports_get(struct shim *shim, const struct symbol *symbol)
{
    const char *version = image_version_name(shim->library, symbol->version);
    vec_each (export, &shim->exports)
        if (!strcmp(export->symbol, symbol->name) && !strcmp(export->version ?: "", version ?: ""))
            return export;
    return NULL;
}

struct export *exports_get_or_add(struct shim *shim, const struct symbol *symbol)
{
    const char *version = image_version_name(shim->library, symbol->version);
    struct export *export = exports_get(shim, symbol);
    if (export || symbol->binding == STB_LOCAL || refuse_name(symbol->name, version))
        return export;
    vec_push(&shim->exports,
             (struct export){symbol->name, version, .is_old_version = symbol->is_old_version});
    return vec_last(&shim->exports);
}

void exports_add_guards(struct shim *shim, bool has_cxx)
{
    add_watched(shim, (struct export){.symbol = "pthread_once", .span_bytes = SHIM_SPAN_ONCE});
    for (size_t i = 0; has_cxx && i < COUNT_OF(cxx_hooks); i++)
        add_watched(shim, cxx_hooks[i]);
}

void exports_add_for_formatters(struct shim *shim, struct image *formatters)
{
    scoped_map known = {0};
    vec_each (export, &shim->exports)
        map_put_text(&known, export->symbol, shim);
    size_t count;
    const struct symbol *symbols = image_own_symbols(shim->library, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!symbol->is_dynamic || symbol->is_old_version || map_get_text(&known, symbol->name) ||
            !image_imports(formatters, symbol->name))
            continue;
        if (is_code(symbol))
            vec_push(&shim->exports, (struct export){.symbol = symbol->name, .is_private = true});
        else
            vec_push(&shim->borrowed_data, symbol->name);
    }
    if (shim->borrowed_data.count)
        shim_note(shim,
                  "the formatters use %s, which is data of the library, so they run only in "
                  "programs that start with it loaded",
                  shim->borrowed_data.items[0]);

    symbols = image_own_symbols(formatters, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->is_dynamic && is_code(symbol) && !map_get_text(&known, symbol->name))
            vec_push(&shim->formatter_functions, arena_strdup(&shim->arena, symbol->name));
}
