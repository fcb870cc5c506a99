#include "inject/object_probes.h"

#include "inject/prefetch.h"
#include "inject/sites.h"

void object_probes_fini(struct object_probes *probes)
{
    if (probes->plan)
        plan_free(probes->plan);
    map_fini(&probes->image_plans);
    map_fini(&probes->objects);
}

// An image is planned once, even if it comes in several roles.
static struct error *plan_image(struct object_probes *probes, struct object *object)
{
    static const struct object_plan nothing;
    uint64_t identity[] = {(uintptr_t)object->image, object->role.is_main,
                           object->role.is_dependency};
    object->plan = map_get_bytes(&probes->image_plans, identity, sizeof identity);
    if (object->plan)
        return NULL;
    struct error *error = NULL;
    if (object->role.is_dependency)
        error = plan_dependency(probes->plan, object->image, &object->plan);
    else if (object->role.is_main || plan_covers_libraries(probes->plan))
        error = plan_object(probes->plan, object->image, object->role.is_main, &object->plan);
    if (error || !object->plan)
        object->plan = &nothing;
    map_put_bytes(&probes->image_plans, identity, sizeof identity, (void *)object->plan);
    return error;
}

static const struct patch_set *find_previous_patches(const struct injector *injector,
                                                     const struct object *object)
{
    for (size_t i = injector->objects.count; i--;) {
        const struct object *other = injector->objects.items[i];
        if (other->image == object->image && other->patches)
            return other->patches;
    }
    return NULL;
}

struct error *object_probes_get(struct object_probes *probes, struct injector *injector,
                                struct image *image, struct role role, struct object **out)
{
    uint64_t identity[] = {(uintptr_t)image, role.is_main, role.is_loader, role.is_dependency};
    if ((*out = map_get_bytes(&probes->objects, identity, sizeof identity)))
        return NULL;
    struct object *object = *out = arena_new(&injector->arena, struct object);
    *object = (struct object){.key = injector->objects.count + 1, .image = image, .role = role};
    vec_push(&injector->objects, object);
    map_put_bytes(&probes->objects, identity, sizeof identity, object);
    image_keep_open(image, true);
    struct error *error = plan_image(probes, object);
    object->plan_failure = error ? error_copy(error) : NULL;
    probes->matched_count += object->plan->probes.count - object->plan->import_count -
                             object->plan->choice_count + object->plan->skipped.count;
    prefetch_expect_evidence(injector->prefetch, object);
    sites_plan(injector, probes->plan, object, find_previous_patches(injector, object));
    image_keep_open(image, false);
    return error;
}

void object_probes_inherit(struct object_probes *probes, struct injector *injector,
                           const struct object_probes *earlier)
{
    scoped_map met = {0};
    map_each (entry, &earlier->objects)
        map_put(&met, (uintptr_t)entry->value, entry->value);
    for (size_t i = 0, count = injector->objects.count; i < count; i++) {
        const struct object *old = injector->objects.items[i];
        struct object *object;
        if (map_get(&met, (uintptr_t)old) && old->function_count + old->site_count)
            error_free(object_probes_get(probes, injector, old->image, old->role, &object));
    }
}
