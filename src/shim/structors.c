#include "shim/structors.h"

#include "arch/analysis.h"
#include "base/map.h"
#include "plan/request.h"
#include "shim/exports.h"
#include "shim/glue.h"
#include "shim/inlined.h"
#include "types/mangled.h"

#include <string.h>

// Too much only costs the text of an object's neighbours.
enum { UNKNOWN_CLASS_BYTES = 4096 };

// A constructor or destructor, or a part or copy of one.
struct structor {
    const struct symbol *symbol;
    const char *class_name;
    struct formatter_mapping *mapping; // of its class, or NULL
};

struct structors {
    VEC_OF(struct structor);
};

static void add_structors(struct shim *shim, const struct symbol *symbols, size_t count,
                          struct structors *found)
{
    struct mangled_names *names = mangled_names_new(shim->library);
    scoped_map others = {0};
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = &symbols[i];
        // A thunk's `this` is that of a base, and it goes on to the function itself.
        if (symbol->type != STT_FUNC || !strncmp(symbol->name, "_ZT", strlen("_ZT")) ||
            map_get_text(&others, symbol->name))
            continue;
        scoped_free char *whole = xformat("%.*s", (int)strcspn(symbol->name, "."), symbol->name);
        struct mangled_function function;
        if (!mangled_read(names, whole, &function) || !function.signature.is_structor ||
            !function.scope) {
            map_put_text(&others, symbol->name, shim);
            continue;
        }
        const char *name = arena_strdup(&shim->arena, function.scope);
        vec_push(found,
                 (struct structor){symbol, name, mappings_find_class(&shim->mappings, name)});
    }
    mangled_names_free(names);
}

static void find_structors(struct shim *shim, struct structors *found)
{
    size_t count;
    const struct symbol *symbols = image_own_symbols(shim->library, &count);
    add_structors(shim, symbols, count, found);
    symbols = image_debug_symbols(shim->library, &count);
    add_structors(shim, symbols, count, found);
}

static void read_mapped_sizes(struct shim *shim, struct image *formatters)
{
    vec_each (mapping, &shim->mappings) {
        scoped_free char *name = xformat("graft_shim_size_%zu", mapping->line);
        const struct symbol *symbol = image_find_symbol(formatters, name);
        const uint8_t *bytes =
            symbol ? image_bytes(formatters, symbol->address, sizeof mapping->size) : NULL;
        if (bytes)
            memcpy(&mapping->size, bytes, sizeof mapping->size);
    }
}

static uint64_t size_of_this(const struct event_class *entry)
{
    const struct value *value = entry->field_count ? entry->fields[0].source : NULL;
    return value && value->type && !strcmp(entry->fields[0].name, "this") &&
                   type_is_pointer(value->type)
               ? type_size(type_strip(value->type)->target)
               : 0;
}

static bool needs_size(const struct structor *structor)
{
    return structor->symbol->is_dynamic && !(structor->mapping && structor->mapping->size);
}

// Plans one function of each class, to learn what DWARF or the headers say of its `this`.
static void find_sizes(struct shim *shim, const struct structors *structors, struct map *sizes)
{
    struct request request = {.common.args = ARGS_VALUES};
    const struct declaration_sources *sources = &shim->request->declarations;
    vec_each (header, &sources->headers)
        request_push(&request, &request.declarations.headers, *header);
    vec_each (folder, &sources->include_dirs)
        request_push(&request, &request.declarations.include_dirs, *folder);
    vec_each (definition, &sources->definitions)
        request_push(&request, &request.declarations.definitions, *definition);
    scoped_map by_address = {0};
    vec_each (structor, structors) {
        if (!needs_size(structor) || map_get_text(sizes, structor->class_name))
            continue;
        uint64_t *size = arena_new(&shim->arena, uint64_t);
        map_put_text(sizes, structor->class_name, size);
        map_put(&by_address, structor->symbol->address, size);
        request_add(&request, SELECTOR_FUNCTION, structor->symbol->name);
    }
    struct plan *plan = NULL;
    const struct object_plan *object;
    if (request.selectors.count && !error_discard(shim_make_plan(shim, &request, &plan)) &&
        !error_discard(plan_object(plan, shim->library, false, &object))) {
        vec_each (probe, &object->probes) {
            uint64_t *size = map_get(&by_address, probe->on_hit->subject->address);
            if (size)
                *size = size_of_this(probe->on_hit);
        }
    }
    if (plan)
        plan_free(plan);
    request_fini(&request);
}

static uint32_t span_bytes(const struct structor *structor, const struct map *sizes)
{
    uint64_t size = needs_size(structor) ? *(uint64_t *)map_get_text(sizes, structor->class_name)
                                         : structor->mapping->size;
    return !size                   ? UNKNOWN_CLASS_BYTES
           : size < SHIM_SPAN_ONCE ? (uint32_t)size
                                   : SHIM_SPAN_ONCE - 1;
}

// Says whether calls through the symbol open a span.
static bool watch(struct shim *shim, struct image *formatters, const struct structor *structor,
                  const struct map *sizes)
{
    const struct symbol *symbol = structor->symbol;
    const struct function *function = image_function_at(shim->library, symbol->address);
    const char *reason;
    if (!function || analysis_entry_kind(shim->library, function, &reason) != ENTRY_CALL)
        return false;
    // The formatters keep their copy of an inline function: they start where the library is absent.
    struct export *export = image_find_symbol(formatters, symbol->name)
                                ? exports_get(shim, symbol)
                                : exports_get_or_add(shim, symbol);
    if (export)
        export->span_bytes = span_bytes(structor, sizes);
    return export;
}

static void add_unseen(struct shim *shim, const struct structor *structor)
{
    vec_push(&shim->unseen, (struct unseen_structor){structor->mapping, structor->symbol->address,
                                                     structor->symbol->size});
}

static void add_inlined(struct shim *shim)
{
    scoped_vec struct inlined_copies copies = {0};
    scoped_vec struct structors structors = {0};
    inlined_list(shim->library, &copies);
    add_structors(shim, copies.items, copies.count, &structors);
    vec_each (structor, &structors)
        if (structor->mapping)
            add_unseen(shim, structor);
}

void structors_watch(struct shim *shim, struct image *formatters)
{
    read_mapped_sizes(shim, formatters);
    exports_add_guards(shim, glue_is_cxx(shim) ||
                                 image_imports(shim->library, "__gxx_personality_v0") ||
                                 image_imports(shim->library, "__cxa_guard_acquire"));
    scoped_vec struct structors structors = {0};
    scoped_map sizes = {0}, watched = {0}, listed = {0};
    find_structors(shim, &structors);
    find_sizes(shim, &structors, &sizes);
    vec_each (structor, &structors)
        if (structor->symbol->is_dynamic && watch(shim, formatters, structor, &sizes))
            map_put(&watched, structor->symbol->address, shim);
    vec_each (structor, &structors) {
        uint64_t address = structor->symbol->address;
        if (!structor->mapping || map_get(&listed, address) ||
            (map_get(&watched, address) && !exports_is_bound_inside(shim->library, address)))
            continue;
        map_put(&listed, address, shim);
        add_unseen(shim, structor);
    }
    add_inlined(shim);
}
