#include "inject/modules.h"

#include "inject/moved_code.h"
#include "inject/prefetch.h"
#include "process/memory.h"

#include <link.h>
#include <string.h>

void modules_fini(struct modules *modules)
{
    vec_each (module, modules)
        units_fini(&module->units);
    vec_fini(&modules->unreadable);
    vec_fini(modules);
}

struct program_origin {
    uint64_t entry, loader_bias;
    bool is_run_by_loader; // the loader was executed, with the program as its argument
};

static bool is_loader(struct image *image)
{
    return !image_facts(image)->interpreter && image_dynamic_value(image, DT_SYMTAB) &&
           (image_find_symbol(image, "_rtld_global") ||
            image_find_symbol(image, "_dl_debug_addr")) &&
           image_find_symbol(image, "_dl_debug_state") &&
           image_find_symbol(image, "_dl_debug_state")->is_dynamic;
}

static struct role find_role(struct image *image, uint64_t bias,
                             const struct program_origin *origin)
{
    const struct image_facts *facts = image_facts(image);
    bool was_executed = facts->header->e_entry + bias == origin->entry;
    struct role role = {.is_main = was_executed,
                        .is_loader =
                            origin->loader_bias ? bias == origin->loader_bias : was_executed};
    if (origin->is_run_by_loader)
        role.is_main = facts->interpreter && !facts->soname;
    return role;
}

static struct program_origin find_origin(struct injector *injector, const struct target *target)
{
    struct program_origin origin = {memory_auxiliary_value(target->tid, AT_ENTRY),
                                    memory_auxiliary_value(target->tid, AT_BASE), false};
    const struct mapping *mapping =
        origin.loader_bias ? NULL : maps_at(&target->maps, origin.entry);
    struct image *image = mapping && maps_is_code(mapping)
                              ? object_cache_file(&injector->files, &target->maps, mapping)->image
                              : NULL;
    origin.is_run_by_loader = image && is_loader(image);
    return origin;
}

// What a JIT compiler maps has no header, and no function that a pattern could name.
static bool has_elf_header(const struct target *target, const struct mapping *code)
{
    char magic[SELFMAG];
    vec_each (mapping, &target->maps)
        if (mapping->inode == code->inode && mapping->device == code->device &&
            !mapping->file_offset &&
            !error_discard(memory_read(target->memory_fd, mapping->address, magic, sizeof magic)))
            return memcmp(magic, ELFMAG, SELFMAG) == 0;
    return false;
}

static void find_placements(struct injector *injector, const struct target *target,
                            struct placements *all, struct modules *modules)
{
    scoped_vec vec(const struct mapping *) unreadable = {0};
    vec_each (mapping, &target->maps) {
        if (!maps_is_code(mapping))
            continue;
        const struct code_file *file = object_cache_file(&injector->files, &target->maps, mapping);
        if (file->failure && plan_covers_libraries(modules->probes->plan) &&
            has_elf_header(target, mapping))
            vec_push(&unreadable, mapping);
        struct placed placed = {file->image, 0};
        if (placed.image && maps_bias(mapping, placed.image, &placed.bias) &&
            !maps_is_second_view(&target->maps, mapping, placed.image) &&
            (!all->count || vec_last(all)->bias != placed.bias))
            vec_push(all, placed);
    }
    moved_code_find(injector, target, all);
    vec_each (mapping, &unreadable)
        if (!moved_code_is_placed(all, *mapping))
            vec_push(&modules->unreadable,
                     object_cache_file(&injector->files, &target->maps, *mapping));
}

static struct code_source find_source(const struct module *module, const struct maps *maps)
{
    if (!module->object->sites.count)
        return (struct code_source){0};
    uint64_t remote_addr = module->object->sites.items[0].stub.address + module->bias;
    const struct mapping *code = maps_at(maps, remote_addr);
    if (!code || !code->is_executable)
        return (struct code_source){0};
    uint64_t file_offset = code->inode ? code->file_offset + (remote_addr - code->address) : 0;
    return (struct code_source){code->inode, file_offset, true};
}

bool modules_is_in_place(const struct module *module, const struct maps *maps)
{
    struct code_source now = find_source(module, maps);
    return now.is_code == module->source.is_code && now.inode == module->source.inode &&
           now.file_offset == module->source.file_offset;
}

struct error *modules_plan(struct injector *injector, struct object_probes *probes,
                           const struct target *target, struct modules *modules)
{
    modules->probes = probes;
    prefetch_finish(take(injector->prefetch), &injector->files, injector->may_divert);
    struct error *first = NULL;
    struct program_origin origin = find_origin(injector, target);
    scoped_vec struct placements all = {0};
    find_placements(injector, target, &all, modules);
    object_cache_drop_offers(&injector->files);
    const struct image *program = NULL;
    // The executable first, so that its functions keep the plain names.
    for (int wants_main = 1; wants_main >= 0; wants_main--) {
        vec_each (placed, &all) {
            struct image *image = placed->image;
            struct role role = find_role(image, placed->bias, &origin);
            if (role.is_main != wants_main)
                continue;
            if (role.is_main)
                program = image;
            else
                role.is_dependency = plan_is_dependency(probes->plan, program, image);
            if (role.is_main && injector->launches && !injector->prefetch)
                injector->prefetch = prefetch_start(image, plan_covers_libraries(probes->plan),
                                                    injector->feeds_lttng);
            struct module module = {.bias = placed->bias};
            struct error *error = object_probes_get(probes, injector, image, role, &module.object);
            if (first)
                error_free(error);
            else
                first = error;
            module.source = find_source(&module, &target->maps);
            vec_push(modules, module);
            modules->is_go |= role.is_main && image_facts(image)->is_go;
        }
    }
    return first;
}

void modules_report(const struct modules *modules, struct injector *injector)
{
    if (injector->matched_count < modules->probes->matched_count)
        injector->matched_count = modules->probes->matched_count;
    vec_each (module, modules) {
        struct object *object = module->object;
        if (object->is_reported)
            continue;
        object->is_reported = true;
        vec_each (skipped, &object->skipped)
            omissions_skip(&injector->omissions, *skipped);
        vec_each (note, &object->notes)
            vec_push(&injector->notes, *note);
    }
}
