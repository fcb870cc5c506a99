#include "inject/modules.h"

#include "arch/host.h"
#include "inject/direct_ranges.h"
#include "inject/install.h"
#include "inject/lttng_provider.h"
#include "inject/moved_code.h"
#include "inject/side_stacks.h"
#include "inject/thunk_evidence.h"
#include "inject/unwind_tables.h"
#include "process/memory.h"

#include <errno.h>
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

static struct program_origin find_origin(struct session *session, const struct target *target)
{
    struct program_origin origin = {memory_auxiliary_value(target->tid, AT_ENTRY),
                                    memory_auxiliary_value(target->tid, AT_BASE), false};
    const struct mapping *mapping =
        origin.loader_bias ? NULL : maps_at(&target->maps, origin.entry);
    struct image *image =
        mapping && maps_is_code(mapping)
            ? object_cache_file(&session->injector.files, &target->maps, mapping)->image
            : NULL;
    origin.is_run_by_loader = image && is_loader(image);
    return origin;
}

static bool has_bias(const struct modules *modules, uint64_t bias)
{
    vec_each (module, modules)
        if (module->bias == bias)
            return true;
    return false;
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

static void find_placements(struct session *session, const struct target *target,
                            struct placements *all, struct modules *modules)
{
    struct injector *injector = &session->injector;
    scoped_vec vec(const struct mapping *) unreadable = {0};
    vec_each (mapping, &target->maps) {
        if (!maps_is_code(mapping))
            continue;
        const struct code_file *file = object_cache_file(&injector->files, &target->maps, mapping);
        if (file->failure && plan_covers_libraries(injector->plan) &&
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

struct error *modules_plan(struct session *session, const struct target *target,
                           struct modules *modules)
{
    struct pilot *pilot = session->pilot;
    struct error *first = pilot ? pilot->choose_plan(pilot, target->pid) : NULL;
    struct program_origin origin = find_origin(session, target);
    scoped_vec struct placements all = {0};
    find_placements(session, target, &all, modules);
    // The executable first, so that its functions keep the plain names.
    for (int wants_main = 1; wants_main >= 0; wants_main--) {
        vec_each (placed, &all) {
            struct image *image = placed->image;
            struct role role = find_role(image, placed->bias, &origin);
            if (role.is_main != wants_main)
                continue;
            struct module module = {.bias = placed->bias};
            struct error *error = injector_object(&session->injector, image, role, &module.object);
            if (first)
                error_free(error);
            else
                first = error;
            vec_push(modules, module);
            modules->is_go |= role.is_main && image_facts(image)->is_go;
        }
    }
    return first;
}

struct error *modules_forget_unloaded(struct target *target, const struct modules *modules)
{
    bool is_changed = false;
    vec_each (batch, &target->batches) {
        if (batch->is_live && !has_bias(modules, batch->bias) &&
            !patches_are_present(target, batch)) {
            batch->is_live = false;
            is_changed = true;
        }
    }
    return is_changed ? target_store_ledger(target) : NULL;
}

static bool needs_probes(const struct target *target, const struct module *module, bool replaces)
{
    vec_each (batch, &target->batches)
        if (batch->is_live && batch->bias == module->bias &&
            (!replaces || batch->object_key == module->object->key))
            return false;
    return module->object->sites.count;
}

// A process that has died or unloaded the object has no calls to miss.
static void give_up(struct session *session, const struct target *target, struct module *module,
                    struct error *error)
{
    scoped_maps now = {0};
    const struct mapping *mapping = NULL;
    if (!error_discard(maps_read(target->tid, &now)) && module->units.count)
        mapping = maps_at(&now, module->units.items[0].address);
    const struct mapping *before = mapping ? maps_at(&target->maps, mapping->address) : NULL;
    module->is_prepared = false;
    if (error->os_code == ESRCH ||
        (module->units.count && (!before || before->inode != mapping->inode))) {
        error_free(error);
        return;
    }
    injector_skip_object(&session->injector, module->object, error->message);
    untraced_report(session, target->pid, image_facts(module->object->image)->name, error);
}

static struct error *prepare(struct target *target, struct module *module, struct stub_target stubs,
                             struct mapper *mapper)
{
    stubs.bias = module->bias;
    stubs.has_tiny_stacks = image_facts(module->object->image)->is_go;
    go_runtime_find(module->object->image, &stubs.go);
    if (stubs.has_tiny_stacks && !module->object->role.is_main)
        TRY(side_stacks_provide(target, mapper));
    TRY(patches_prepare(target, module->object, stubs, mapper, &module->batch));
    TRY(patches_read_units(target, module->batch, module->object, &module->units));
    return image_check(module->object->image);
}

bool modules_has_work(const struct target *target, const struct modules *modules)
{
    vec_each (module, modules)
        if (needs_probes(target, module, true))
            return true;
    return false;
}

static void report_unplanned(struct session *session, pid_t pid, const struct modules *modules)
{
    vec_each (file, &modules->unreadable)
        untraced_report(session, pid, (*file)->path, error_copy((*file)->failure));
    // Whoever first met such an object has said what is wrong with its plan.
    vec_each (module, modules)
        if (module->object->plan_failure)
            untraced_note(session, pid, image_facts(module->object->image)->name,
                          module->object->plan_failure);
}

struct error *modules_prepare(struct session *session, struct target *target,
                              const struct pool_reader *pool, struct modules *modules,
                              struct mapper *mapper, bool replaces)
{
    struct stub_target stubs = install_stub_target(target, pool);
    stubs.has_counter =
        session->consumer.packetizer.clock_sync.uses_counter && !session->options.feeds_lttng;
    struct error *unwinding = unwind_tables_update(session, target, modules);
    if (unwinding && unwinding->os_code != ESRCH)
        session_say(session, "backtraces in process %d may be cut: %s", target->pid,
                    unwinding->message);
    error_free(unwinding);
    report_unplanned(session, target->pid, modules);
    error_free(thunk_evidence_update(target, modules)); // the thunk is then left unused
    vec_each (module, modules) {
        module->is_prepared = needs_probes(target, module, replaces);
        struct error *error = module->is_prepared ? prepare(target, module, stubs, mapper) : NULL;
        if (module->is_prepared && !error)
            error = provider_offer(session, target, module, mapper, replaces);
        if (error && error->os_code == ETIMEDOUT)
            return error;
        if (error)
            give_up(session, target, module, error);
    }
    return NULL;
}

static size_t remainder_of(size_t count, size_t taken)
{
    return count > taken ? count - taken : 0;
}

void modules_install(struct session *session, struct target *target, struct modules *modules,
                     struct stop_all *stopped)
{
    vec_each (module, modules) {
        if (!module->is_prepared)
            continue;
        struct object *object = module->object;
        struct error *error = patches_install(target, module->batch, &module->units, stopped);
        if (error) {
            give_up(session, target, module, error);
            continue;
        }
        size_t functions_out, sites_out;
        rewrites_note_uninstalled(session, target, &module->units, &functions_out, &sites_out);
        if (!object->is_counted) {
            object->is_counted = true;
            session->function_count += remainder_of(object->function_count, functions_out);
            session->site_count += remainder_of(object->site_count, sites_out);
        }
    }
}

static uint64_t find_symbol(const struct module *module, const char *name)
{
    const struct symbol *symbol = image_find_symbol(module->object->image, name);
    return symbol ? symbol->address + module->bias : 0;
}

uint64_t modules_find_loader_record(const struct modules *modules)
{
    vec_each (module, modules)
        if (module->object->role.is_loader)
            return find_symbol(module, "_r_debug");
    return 0;
}

struct error *modules_watch_loader(struct target *target, const struct modules *modules)
{
    uint64_t record = modules_find_loader_record(modules);
    return record ? target_set(target, settings.loader_state,
                               record + offsetof(struct r_debug, r_state))
                  : NULL;
}

static int64_t find_errno(const struct target *target, const struct modules *modules)
{
    vec_each (module, modules) {
        const struct symbol *symbol = image_find_symbol(module->object->image, "__errno_location");
        int64_t offset, stored = 0;
        uint64_t slot;
        if (symbol && host_find_errno(module->object->image, symbol->address, &offset, &slot) &&
            (!slot || !error_discard(memory_read(target->memory_fd, slot + module->bias, &stored,
                                                 sizeof stored))))
            return offset + stored;
    }
    return 0;
}

struct error *modules_describe(struct session *session, struct target *target,
                               const struct modules *modules, bool are_permanent)
{
    TRY(target_set(target, settings.errno_offset, find_errno(target, modules)));
    TRY(target_set(target, settings.reports_loads, injector_needs_loads(&session->injector)));
    TRY(direct_ranges_store(target, modules, are_permanent));
    target->ledger.has_loaded = true;
    return target_store_ledger(target);
}
