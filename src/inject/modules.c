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

void loadout_fini(struct loadout *loadout)
{
    vec_each (loaded, loadout)
        units_fini(&loaded->units);
    vec_fini(&loadout->unreadable);
    vec_fini(loadout);
}

struct origin {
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

static struct role find_role(struct image *image, uint64_t bias, const struct origin *origin)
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

static struct origin find_origin(struct session *session, const struct target *target)
{
    struct origin origin = {memory_auxiliary_value(target->tid, AT_ENTRY),
                            memory_auxiliary_value(target->tid, AT_BASE), false};
    const struct mapping *mapping =
        origin.loader_bias ? NULL : maps_at(&target->maps, origin.entry);
    struct image *image = mapping && maps_is_code(mapping)
                              ? inventory_file(&session->inventory, &target->maps, mapping)->image
                              : NULL;
    origin.is_run_by_loader = image && is_loader(image);
    return origin;
}

static bool has_bias(const struct loadout *loadout, uint64_t bias)
{
    vec_each (loaded, loadout)
        if (loaded->bias == bias)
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
                            struct placements *all, struct loadout *loadout)
{
    struct inventory *inventory = &session->inventory;
    scoped_vec vec(const struct mapping *) unreadable = {0};
    vec_each (mapping, &target->maps) {
        if (!maps_is_code(mapping))
            continue;
        const struct code_file *file = inventory_file(inventory, &target->maps, mapping);
        if (file->failure && plan_covers_libraries(inventory->plan) &&
            has_elf_header(target, mapping))
            vec_push(&unreadable, mapping);
        struct placed placed = {file->image, 0};
        if (placed.image && maps_bias(mapping, placed.image, &placed.bias) &&
            !maps_is_second_view(&target->maps, mapping, placed.image) &&
            (!all->count || vec_last(all)->bias != placed.bias))
            vec_push(all, placed);
    }
    moved_code_find(inventory, target, all);
    vec_each (mapping, &unreadable)
        if (!moved_code_is_placed(all, *mapping))
            vec_push(&loadout->unreadable, inventory_file(inventory, &target->maps, *mapping));
}

struct error *loadout_survey(struct session *session, const struct target *target,
                             struct loadout *loadout)
{
    struct pilot *pilot = session->pilot;
    struct error *first = pilot ? pilot->choose_plan(pilot, target->pid) : NULL;
    struct origin origin = find_origin(session, target);
    scoped_vec struct placements all = {0};
    find_placements(session, target, &all, loadout);
    // The executable first, so that its functions keep the plain names.
    for (int wants_main = 1; wants_main >= 0; wants_main--) {
        vec_each (placed, &all) {
            struct image *image = placed->image;
            struct role role = find_role(image, placed->bias, &origin);
            if (role.is_main != wants_main)
                continue;
            struct loaded loaded = {.bias = placed->bias};
            struct error *error =
                inventory_object(&session->inventory, image, role, &loaded.object);
            if (first)
                error_free(error);
            else
                first = error;
            vec_push(loadout, loaded);
            loadout->is_go |= role.is_main && image_facts(image)->is_go;
        }
    }
    return first;
}

struct error *loadout_forget_unloaded(struct target *target, const struct loadout *loadout)
{
    bool is_changed = false;
    vec_each (batch, &target->batches) {
        if (batch->is_live && !has_bias(loadout, batch->bias) && !batch_is_present(target, batch)) {
            batch->is_live = false;
            is_changed = true;
        }
    }
    return is_changed ? target_store_ledger(target) : NULL;
}

static bool needs_planting(const struct target *target, const struct loaded *loaded, bool replaces)
{
    vec_each (batch, &target->batches)
        if (batch->is_live && batch->bias == loaded->bias &&
            (!replaces || batch->object_key == loaded->object->key))
            return false;
    return loaded->object->plantings.count;
}

// A process that has died or unloaded the object has no calls to miss.
static void give_up(struct session *session, const struct target *target, struct loaded *loaded,
                    struct error *error)
{
    scoped_maps now = {0};
    const struct mapping *mapping = NULL;
    if (!error_discard(maps_read(target->tid, &now)) && loaded->units.count)
        mapping = maps_at(&now, loaded->units.items[0].address);
    const struct mapping *before = mapping ? maps_at(&target->maps, mapping->address) : NULL;
    loaded->is_prepared = false;
    if (error->os_code == ESRCH ||
        (loaded->units.count && (!before || before->inode != mapping->inode))) {
        error_free(error);
        return;
    }
    inventory_skip_object(&session->inventory, loaded->object, error->message);
    untraced_report(session, target->pid, image_facts(loaded->object->image)->name, error);
}

static struct error *prepare(struct target *target, struct loaded *loaded, struct stub_target stubs,
                             struct mapper *mapper)
{
    stubs.bias = loaded->bias;
    stubs.has_tiny_stacks = image_facts(loaded->object->image)->is_go;
    go_runtime_find(loaded->object->image, &stubs.go);
    if (stubs.has_tiny_stacks && !loaded->object->role.is_main)
        TRY(side_stacks_provide(target, mapper));
    TRY(batch_prepare(target, loaded->object, stubs, mapper, &loaded->batch));
    return batch_read_units(target, loaded->batch, loaded->object, &loaded->units);
}

bool loadout_has_work(const struct target *target, const struct loadout *loadout)
{
    vec_each (loaded, loadout)
        if (needs_planting(target, loaded, true))
            return true;
    return false;
}

static void report_unplanned(struct session *session, pid_t pid, const struct loadout *loadout)
{
    vec_each (file, &loadout->unreadable)
        untraced_report(session, pid, (*file)->path, error_copy((*file)->failure));
    // Whoever first met such an object has said what is wrong with its plan.
    vec_each (loaded, loadout)
        if (loaded->object->plan_failure)
            untraced_note(session, pid, image_facts(loaded->object->image)->name,
                          loaded->object->plan_failure);
}

struct error *loadout_prepare(struct session *session, struct target *target,
                              const struct pool_reader *pool, struct loadout *loadout,
                              struct mapper *mapper, bool replaces)
{
    struct stub_target stubs = enter_stub_target(target, pool);
    stubs.has_counter =
        session->recorder.packer.timebase.uses_counter && !session->options.feeds_lttng;
    struct error *unwinding = unwind_tables_update(session, target, loadout);
    if (unwinding && unwinding->os_code != ESRCH)
        session_say(session, "backtraces in process %d may be cut: %s", target->pid,
                    unwinding->message);
    error_free(unwinding);
    report_unplanned(session, target->pid, loadout);
    error_free(thunk_evidence_update(target, loadout)); // the thunk is then left unused
    vec_each (loaded, loadout) {
        loaded->is_prepared = needs_planting(target, loaded, replaces);
        struct error *error = loaded->is_prepared ? prepare(target, loaded, stubs, mapper) : NULL;
        if (loaded->is_prepared && !error)
            error = provider_offer(session, target, loaded, mapper, replaces);
        if (error && error->os_code == ETIMEDOUT)
            return error;
        if (error)
            give_up(session, target, loaded, error);
    }
    return NULL;
}

static size_t remainder_of(size_t count, size_t taken)
{
    return count > taken ? count - taken : 0;
}

void loadout_plant(struct session *session, struct target *target, struct loadout *loadout,
                   struct pause *pause)
{
    vec_each (loaded, loadout) {
        if (!loaded->is_prepared)
            continue;
        struct object *object = loaded->object;
        struct error *error = batch_plant(target, loaded->batch, &loaded->units, pause);
        if (error) {
            give_up(session, target, loaded, error);
            continue;
        }
        size_t functions_out, sites_out;
        rewrites_note_unplanted(session, target, &loaded->units, &functions_out, &sites_out);
        if (!object->is_counted) {
            object->is_counted = true;
            session->function_count += remainder_of(object->function_count, functions_out);
            session->site_count += remainder_of(object->site_count, sites_out);
        }
    }
}

static uint64_t find_symbol(const struct loaded *loaded, const char *name)
{
    const struct symbol *symbol = image_find_symbol(loaded->object->image, name);
    return symbol ? symbol->address + loaded->bias : 0;
}

uint64_t loadout_find_loader_record(const struct loadout *loadout)
{
    vec_each (loaded, loadout)
        if (loaded->object->role.is_loader)
            return find_symbol(loaded, "_r_debug");
    return 0;
}

struct error *loadout_watch_loader(struct target *target, const struct loadout *loadout)
{
    uint64_t record = loadout_find_loader_record(loadout);
    return record ? target_set(target, settings.loader_state,
                               record + offsetof(struct r_debug, r_state))
                  : NULL;
}

static int64_t find_errno(const struct target *target, const struct loadout *loadout)
{
    vec_each (loaded, loadout) {
        const struct symbol *symbol = image_find_symbol(loaded->object->image, "__errno_location");
        int64_t offset, stored = 0;
        uint64_t slot;
        if (symbol && host_find_errno(loaded->object->image, symbol->address, &offset, &slot) &&
            (!slot || !error_discard(memory_read(target->memory_fd, slot + loaded->bias, &stored,
                                                 sizeof stored))))
            return offset + stored;
    }
    return 0;
}

struct error *loadout_describe(struct session *session, struct target *target,
                               const struct loadout *loadout, bool are_permanent)
{
    TRY(target_set(target, settings.errno_offset, find_errno(target, loadout)));
    TRY(target_set(target, settings.reports_loads, inventory_needs_loads(&session->inventory)));
    TRY(direct_ranges_store(target, loadout, are_permanent));
    target->ledger.has_loaded = true;
    return target_store_ledger(target);
}
