#include "inject/object_cache.h"

#include "inject/lttng_provider.h"
#include "inject/sites.h"
#include "inject/syscall_hooks.h"

#include <string.h>
#include <sys/stat.h>

void object_cache_init(struct object_cache *object_cache, struct plan *plan,
                       struct consumer *consumer, bool hooks_names)
{
    *object_cache =
        (struct object_cache){.plan = plan, .consumer = consumer, .hooks_names = hooks_names};
    map_put(&object_cache->plans, (uintptr_t)plan, plan);
    ending_classes_init(&object_cache->endings, &object_cache->arena);
    object_cache->syscall_hook.filter = syscall_hooks_filter(&object_cache->arena, false);
}

void object_cache_hook_for_lttng(struct object_cache *object_cache)
{
    object_cache->feeds_lttng = true;
    object_cache->syscall_hook.filter = syscall_hooks_filter(&object_cache->arena, true);
}

void object_cache_fini(struct object_cache *object_cache)
{
    vec_each (object, &object_cache->all) {
        if ((*object)->patches)
            patch_set_free((*object)->patches);
        vec_fini(&(*object)->sites);
        returns_fini(&(*object)->returns);
        error_free((*object)->plan_failure);
    }
    map_each (entry, &object_cache->plans)
        plan_free(entry->value);
    vec_each (file, &object_cache->files) {
        if ((*file)->image)
            image_free((*file)->image);
        error_free((*file)->failure);
    }
    vec_fini(&object_cache->files);
    map_fini(&object_cache->skipped_keys);
    map_fini(&object_cache->images);
    map_fini(&object_cache->objects);
    vec_fini(&object_cache->all);
    map_fini(&object_cache->plans);
    map_fini(&object_cache->code_numbers);
    vec_fini(&object_cache->skipped);
    vec_fini(&object_cache->held_skips);
    vec_fini(&object_cache->notes);
    arena_fini(&object_cache->arena);
}

struct object_cache_plan object_cache_replan(struct object_cache *object_cache,
                                             struct object_cache_plan next)
{
    struct object_cache_plan last = {object_cache->plan, object_cache->objects,
                                     object_cache->matched};
    map_put(&object_cache->plans, (uintptr_t)next.plan, next.plan);
    object_cache->plan = next.plan;
    object_cache->objects = next.objects;
    object_cache->matched = next.matched;
    return last;
}

const struct code_file *object_cache_file(struct object_cache *object_cache,
                                          const struct maps *maps, const struct mapping *mapping)
{
    static const struct code_file own;
    if (provider_owns(mapping, object_cache->feeds_lttng))
        return &own;
    // A rebuilt file may get the inode of the one that it replaces.
    scoped_free char *path = xformat("/proc/%d/root%s", maps->tid, mapping->path);
    struct stat status = {0};
    if (stat(path, &status) < 0 || status.st_ino != mapping->inode)
        status = (struct stat){0};
    uint64_t identity[] = {mapping->device, mapping->inode, (uint64_t)status.st_mtim.tv_sec,
                           (uint64_t)status.st_mtim.tv_nsec};
    struct code_file *known = map_get_bytes(&object_cache->images, identity, sizeof identity);
    if (!known && !status.st_ino) // deleted since it was met
        known = map_get_bytes(&object_cache->images, identity, 2 * sizeof *identity);
    if (!known) {
        known = arena_new(&object_cache->arena, struct code_file);
        known->path = arena_strdup(&object_cache->arena, mapping->path);
        known->failure = maps_open_image(maps, mapping, &known->image);
        vec_push(&object_cache->files, known);
        map_put_bytes(&object_cache->images, identity, sizeof identity, known);
        map_put_bytes(&object_cache->images, identity, 2 * sizeof *identity, known);
    }
    return known;
}

bool object_cache_needs_loads(const struct object_cache *object_cache)
{
    return object_cache->watches_loads || object_cache->may_divert ||
           plan_covers_libraries(object_cache->plan) ||
           object_cache->consumer->packetizer.has_backtraces;
}

void object_cache_skip(struct object_cache *object_cache, struct skipped skipped)
{
    if (object_cache->holds_skips) {
        skipped.reason = arena_strdup(&object_cache->arena, skipped.reason);
        vec_push(&object_cache->held_skips, (struct held_skip){object_cache->plan, skipped});
        return;
    }
    scoped_free char *key = xformat("%s\n%s\n%s", skipped.function,
                                    skipped.object ? skipped.object : "", skipped.reason);
    if (map_get_text(&object_cache->skipped_keys, key))
        return;
    map_put_text(&object_cache->skipped_keys, key, object_cache);
    skipped.reason = arena_strdup(&object_cache->arena, skipped.reason);
    vec_push(&object_cache->skipped, skipped);
    struct packetizer *packetizer = &object_cache->consumer->packetizer;
    HOLD_CONSUMER(object_cache->consumer);
    if (!packetizer->sink_error)
        packetizer_check(packetizer, packetizer->sink->ops->skip(packetizer->sink, &skipped));
}

void object_cache_release_skips(struct object_cache *object_cache, const struct plan *rejected)
{
    object_cache->holds_skips = false;
    vec_each (held, &object_cache->held_skips)
        if (held->plan != rejected)
            object_cache_skip(object_cache, held->skipped);
    object_cache->held_skips.count = 0;
}

void object_cache_skip_object(struct object_cache *object_cache, struct object *object,
                              const char *reason)
{
    vec_each (site, &object->sites) {
        const struct subject *subject = site->is_probe ? site->stub.on_hit->subject : NULL;
        if (subject)
            object_cache_skip(object_cache,
                              (struct skipped){subject->name, subject->object, reason});
    }
}

// An image is planned once, even if it comes in several roles.
static struct error *plan_image(struct object_cache *object_cache, struct object *object)
{
    static const struct object_plan nothing;
    uint64_t identity[] = {(uintptr_t)object->image, object->role.is_main};
    object->plan = map_get_bytes(&object_cache->objects, identity, sizeof identity);
    if (object->plan)
        return NULL;
    struct error *error = NULL;
    if (object->role.is_main || plan_covers_libraries(object_cache->plan))
        error = plan_object(object_cache->plan, object->image, object->role.is_main, &object->plan);
    if (error || !object->plan)
        object->plan = &nothing;
    map_put_bytes(&object_cache->objects, identity, sizeof identity, (void *)object->plan);
    return error;
}

static const struct patch_set *find_previous_patches(const struct object_cache *object_cache,
                                                     const struct object *object)
{
    for (size_t i = object_cache->all.count; i--;)
        if (object_cache->all.items[i]->image == object->image &&
            object_cache->all.items[i]->patches)
            return object_cache->all.items[i]->patches;
    return NULL;
}

struct error *object_cache_object(struct object_cache *object_cache, struct image *image,
                                  struct role role, struct object **out)
{
    uint64_t identity[] = {(uintptr_t)image, role.is_main, role.is_loader};
    if ((*out = map_get_bytes(&object_cache->objects, identity, sizeof identity)))
        return NULL;
    struct object *object = *out = arena_new(&object_cache->arena, struct object);
    *object = (struct object){.key = object_cache->all.count + 1, .image = image, .role = role};
    vec_push(&object_cache->all, object);
    map_put_bytes(&object_cache->objects, identity, sizeof identity, object);
    struct error *error = plan_image(object_cache, object);
    object->plan_failure = error ? error_copy(error) : NULL;

    sites_plan(object_cache, object, find_previous_patches(object_cache, object));
    if (object_cache->feeds_lttng && object_cache->consumer->packetizer.has_backtraces)
        vec_push(&object_cache->notes,
                 "LTTng keeps no names for backtraces; plain 'graft record' does");
    return error;
}
