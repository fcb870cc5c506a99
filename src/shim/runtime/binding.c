#include "shim/runtime/binding.h"

#include "shim/runtime/loader.h"
#include "shim/runtime/startup.h"

enum { REMEMBERED_BITS = 13, DEEPEST_NEED = 3 };
#define TRACED_BIT (1ULL << 63)

extern const char graft_shim_entry_points[];

// shim.S reads it.
bool graft_shim_has_libunwind;
uint64_t binding_library_bias;

// Bindings to libraries that can be unloaded. `check` is the key XOR `value`, so that half of an
// update matches nothing.
static struct {
    uint64_t check, value;
} remembered[1 << REMEMBERED_BITS];
static uint64_t epoch;
static int32_t suspensions;

uint64_t binding_entry_point(const struct shim_function *function)
{
    return (uint64_t)(graft_shim_entry_points +
                      (function - graft_shim_functions) * SHIM_ENTRY_BYTES);
}

struct shim_function *binding_function_at(uint64_t address)
{
    uint64_t index = (address - (uint64_t)graft_shim_entry_points) / SHIM_ENTRY_BYTES;
    return index < graft_shim_plan.function_count ? &graft_shim_functions[index] : NULL;
}

static void run_resolver(void *target)
{
    *(uint64_t *)target = (*(uint64_t(**)(void))target)();
}

static uint64_t address_of(const struct link_map *object, const Elf64_Sym *symbol)
{
    uint64_t target = object->l_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
        HOLD_SIGNALS;
        process_call_out(run_resolver, &target);
    }
    return target;
}

// Returns whether `object` has an unwinder; the first that has one provides it.
static bool note_unwinder(const struct link_map *object)
{
    if (!loader_find_symbol(object, "_Unwind_RaiseException", NULL))
        return false;
    store_relaxed(&graft_shim_has_libunwind, loader_is_named(object, "libunwind.so.8"));
    return true;
}

static struct binding bind_fixed(struct shim_function *function, const struct link_map *object,
                                 const Elf64_Sym *symbol)
{
    // What comes first may stand in for the library's function, as another allocator does.
    struct binding binding = {address_of(object, symbol), loader.library && function->on_entry};
    if (binding.is_traced)
        binding_library_bias = loader.library->l_addr;
    if (binding.is_traced || function->span_bytes) {
        loader_each_fixed_from (other, loader.first)
            if (note_unwinder(other))
                break;
    }
    bool is_ordinary = binding.is_traced && !function->hook && !function->span_bytes;
    store_release(is_ordinary ? &function->traced_target : &function->untraced_target,
                  binding.target);
    return binding;
}

struct binding binding_find_fixed(struct shim_function *function)
{
    uint64_t known = function->traced_target | function->untraced_target;
    if (known)
        return (struct binding){known, loader.library && function->on_entry};
    startup_run();
    loader_each_fixed_from (object, loader.shim) {
        const Elf64_Sym *symbol = loader_find_symbol(object, function->symbol, function->version);
        if (symbol)
            return bind_fixed(function, object, symbol);
    }
    return (struct binding){0};
}

struct symbol_search {
    const struct shim_function *function;
    const char *version;
    uint64_t caller;
    struct binding binding;
    unsigned count;
};

static const Elf64_Sym *definition_in(const struct symbol_search *search,
                                      const struct link_map *object)
{
    return loader_find_symbol(object, search->function->symbol, search->version);
}

// An object's code lies before its dynamic section.
static const struct link_map *object_at(uint64_t address)
{
    const struct link_map *found = NULL;
    for (const struct link_map *object = loader.first; object; object = object->l_next)
        if (object->l_addr <= address && address < (uint64_t)object->l_ld &&
            (!found || object->l_addr > found->l_addr))
            found = object;
    return found;
}

static const struct link_map *find_at_depth(const struct symbol_search *search,
                                            const struct link_map *user, int depth)
{
    if (!depth)
        return definition_in(search, user) ? user : NULL;
    const struct link_map *found = NULL;
    for (const struct link_map *object = loader.shim; object && !found; object = object->l_next)
        if (loader_needs(user, object))
            found = find_at_depth(search, object, depth - 1);
    return found;
}

static const struct link_map *choose(struct symbol_search *search)
{
    const struct link_map *usual = NULL;
    for (const struct link_map *object = loader.shim; object; object = object->l_next) {
        if (!definition_in(search, object))
            continue;
        search->count++;
        if (!usual || (loader_is_library(object) && !loader_is_library(usual)))
            usual = object;
    }
    const struct link_map *caller = search->count > 1 ? object_at(search->caller) : NULL;
    const struct link_map *own = NULL;
    for (int depth = 0; caller && caller != loader.first && !own && depth <= DEEPEST_NEED; depth++)
        own = find_at_depth(search, caller, depth);
    return own ? own : usual;
}

static void search_all(void *opaque)
{
    struct symbol_search *search = opaque;
    const struct link_map *object = choose(search);
    if (!object && search->version) {
        // The caller may have asked for no version.
        search->version = NULL;
        object = choose(search);
    }
    if (!object)
        return;
    search->binding = (struct binding){address_of(object, definition_in(search, object)),
                                       search->function->on_entry && loader_is_library(object)};
    if (search->binding.is_traced)
        binding_library_bias = object->l_addr;
    else if (!search->function->span_bytes)
        return;
    for (object = loader.first; object && !note_unwinder(object);)
        object = object->l_next;
}

static uint64_t mix(uint64_t value)
{
    value *= HASH_MULTIPLIER;
    return value ^ value >> 29;
}

struct binding binding_find(struct shim_function *function, uint64_t caller)
{
    if (function->traced_target || function->untraced_target)
        return binding_find_fixed(function);
    uint64_t key =
        mix(mix(mix(load_acquire(&epoch) + 1) ^ caller / CPU_PAGE_BYTES) ^ (uint64_t)function);
    bool is_steady = !load_acquire(&suspensions);
    __typeof__(&remembered[0]) memory = &remembered[key >> (64 - REMEMBERED_BITS)];
    uint64_t value = load_relaxed(&memory->value);
    if ((load_relaxed(&memory->check) ^ value) == key)
        return (struct binding){value & ~TRACED_BIT, value & TRACED_BIT};

    struct symbol_search search = {function, function->version, caller,
                                   binding_find_fixed(function), 0};
    if (search.binding.target)
        return search.binding;
    loader_hold(search_all, &search);
    value = search.binding.target | (search.binding.is_traced ? TRACED_BIT : 0);
    if (value && is_steady) {
        store_relaxed(&memory->value, value);
        store_relaxed(&memory->check, key ^ value);
    }
    return search.binding;
}

static void count_all(void *opaque)
{
    struct symbol_search *search = opaque;
    for (const struct link_map *object = loader.first; object; object = object->l_next)
        search->count += definition_in(search, object) != NULL;
}

unsigned binding_count(const struct shim_function *function)
{
    struct symbol_search search = {.function = function};
    loader_hold(count_all, &search);
    return search.count;
}

void binding_suspend(void)
{
    add_atomic(&suspensions, 1);
    add_atomic(&epoch, 1);
}

void binding_resume(void)
{
    add_atomic(&epoch, 1);
    add_atomic(&suspensions, -1);
}
