#include "inject/object_cache.h"

#include "inject/lttng_provider.h"
#include "inject/sites.h"
#include "inject/syscall_hooks.h"

#include <string.h>
#include <sys/stat.h>

void inventory_init(struct inventory *inventory, struct plan *plan, struct recorder *recorder,
                    bool hooks_names)
{
    *inventory = (struct inventory){.plan = plan, .recorder = recorder, .hooks_names = hooks_names};
    map_put(&inventory->plans, (uintptr_t)plan, plan);
    ending_classes_init(&inventory->endings, &inventory->arena);
    inventory->syscall_hook.filter = syscall_hooks_filter(&inventory->arena, false);
}

void inventory_hook_for_lttng(struct inventory *inventory)
{
    inventory->feeds_lttng = true;
    inventory->syscall_hook.filter = syscall_hooks_filter(&inventory->arena, true);
}

void inventory_fini(struct inventory *inventory)
{
    vec_each (object, &inventory->all) {
        if ((*object)->patches)
            patch_set_free((*object)->patches);
        vec_fini(&(*object)->plantings);
        returns_fini(&(*object)->returns);
        error_free((*object)->plan_failure);
    }
    map_each (entry, &inventory->plans)
        plan_free(entry->value);
    vec_each (file, &inventory->files) {
        if ((*file)->image)
            image_free((*file)->image);
        error_free((*file)->failure);
    }
    vec_fini(&inventory->files);
    map_fini(&inventory->skipped_keys);
    map_fini(&inventory->images);
    map_fini(&inventory->objects);
    vec_fini(&inventory->all);
    map_fini(&inventory->plans);
    map_fini(&inventory->code_numbers);
    vec_fini(&inventory->skipped);
    vec_fini(&inventory->held_skips);
    vec_fini(&inventory->notes);
    arena_fini(&inventory->arena);
}

struct inventory_plan inventory_replan(struct inventory *inventory, struct inventory_plan next)
{
    struct inventory_plan last = {inventory->plan, inventory->objects, inventory->matched};
    map_put(&inventory->plans, (uintptr_t)next.plan, next.plan);
    inventory->plan = next.plan;
    inventory->objects = next.objects;
    inventory->matched = next.matched;
    return last;
}

const struct code_file *inventory_file(struct inventory *inventory, const struct maps *maps,
                                       const struct mapping *mapping)
{
    static const struct code_file own;
    if (provider_owns(mapping, inventory->feeds_lttng))
        return &own;
    // A rebuilt file may get the inode of the one that it replaces.
    scoped_free char *path = xformat("/proc/%d/root%s", maps->tid, mapping->path);
    struct stat status = {0};
    if (stat(path, &status) < 0 || status.st_ino != mapping->inode)
        status = (struct stat){0};
    uint64_t identity[] = {mapping->device, mapping->inode, (uint64_t)status.st_mtim.tv_sec,
                           (uint64_t)status.st_mtim.tv_nsec};
    struct code_file *known = map_get_bytes(&inventory->images, identity, sizeof identity);
    if (!known && !status.st_ino) // deleted since it was met
        known = map_get_bytes(&inventory->images, identity, 2 * sizeof *identity);
    if (!known) {
        known = arena_new(&inventory->arena, struct code_file);
        known->path = arena_strdup(&inventory->arena, mapping->path);
        known->failure = maps_open_image(maps, mapping, &known->image);
        vec_push(&inventory->files, known);
        map_put_bytes(&inventory->images, identity, sizeof identity, known);
        map_put_bytes(&inventory->images, identity, 2 * sizeof *identity, known);
    }
    return known;
}

bool inventory_needs_loads(const struct inventory *inventory)
{
    return inventory->watches_loads || inventory->may_divert ||
           plan_covers_libraries(inventory->plan) || inventory->recorder->packer.has_backtraces;
}

void inventory_skip(struct inventory *inventory, struct skipped skipped)
{
    if (inventory->holds_skips) {
        skipped.reason = arena_strdup(&inventory->arena, skipped.reason);
        vec_push(&inventory->held_skips, (struct held_skip){inventory->plan, skipped});
        return;
    }
    scoped_free char *key = xformat("%s\n%s\n%s", skipped.function,
                                    skipped.object ? skipped.object : "", skipped.reason);
    if (map_get_text(&inventory->skipped_keys, key))
        return;
    map_put_text(&inventory->skipped_keys, key, inventory);
    skipped.reason = arena_strdup(&inventory->arena, skipped.reason);
    vec_push(&inventory->skipped, skipped);
    struct packer *packer = &inventory->recorder->packer;
    HOLD_RECORDER(inventory->recorder);
    if (!packer->sink_error)
        packer_check(packer, packer->sink->ops->skip(packer->sink, &skipped));
}

void inventory_release_skips(struct inventory *inventory, const struct plan *rejected)
{
    inventory->holds_skips = false;
    vec_each (held, &inventory->held_skips)
        if (held->plan != rejected)
            inventory_skip(inventory, held->skipped);
    inventory->held_skips.count = 0;
}

void inventory_skip_object(struct inventory *inventory, struct object *object, const char *reason)
{
    vec_each (planting, &object->plantings) {
        const struct subject *subject = planting->is_probe ? planting->stub.on_hit->subject : NULL;
        if (subject)
            inventory_skip(inventory, (struct skipped){subject->name, subject->object, reason});
    }
}

// An image is planned once, even if it comes in several roles.
static struct error *plan_image(struct inventory *inventory, struct object *object)
{
    static const struct object_plan nothing;
    uint64_t identity[] = {(uintptr_t)object->image, object->role.is_main};
    object->plan = map_get_bytes(&inventory->objects, identity, sizeof identity);
    if (object->plan)
        return NULL;
    struct error *error = NULL;
    if (object->role.is_main || plan_covers_libraries(inventory->plan))
        error = plan_object(inventory->plan, object->image, object->role.is_main, &object->plan);
    if (error || !object->plan)
        object->plan = &nothing;
    map_put_bytes(&inventory->objects, identity, sizeof identity, (void *)object->plan);
    return error;
}

static const struct patch_set *find_previous_patches(const struct inventory *inventory,
                                                     const struct object *object)
{
    for (size_t i = inventory->all.count; i--;)
        if (inventory->all.items[i]->image == object->image && inventory->all.items[i]->patches)
            return inventory->all.items[i]->patches;
    return NULL;
}

struct error *inventory_object(struct inventory *inventory, struct image *image, struct role role,
                               struct object **out)
{
    uint64_t identity[] = {(uintptr_t)image, role.is_main, role.is_loader};
    if ((*out = map_get_bytes(&inventory->objects, identity, sizeof identity)))
        return NULL;
    struct object *object = *out = arena_new(&inventory->arena, struct object);
    *object = (struct object){.key = inventory->all.count + 1, .image = image, .role = role};
    vec_push(&inventory->all, object);
    map_put_bytes(&inventory->objects, identity, sizeof identity, object);
    struct error *error = plan_image(inventory, object);
    object->plan_failure = error ? error_copy(error) : NULL;

    sites_plan(inventory, object, find_previous_patches(inventory, object));
    if (inventory->feeds_lttng && inventory->recorder->packer.has_backtraces)
        vec_push(&inventory->notes,
                 "LTTng keeps no names for backtraces; plain 'graft record' does");
    return error;
}
