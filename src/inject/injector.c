#include "inject/injector.h"

#include "inject/sites.h"
#include "inject/syscall_hooks.h"

#include <string.h>

void injector_init(struct injector *injector, struct plan *plan, struct consumer *consumer,
                   bool hooks_names)
{
    *injector = (struct injector){.plan = plan, .consumer = consumer, .hooks_names = hooks_names};
    map_put(&injector->plans, (uintptr_t)plan, plan);
    ending_classes_init(&injector->endings, &injector->arena);
    injector->syscall_hook.filter = syscall_hooks_filter(&injector->arena, false);
}

void injector_hook_for_lttng(struct injector *injector)
{
    injector->feeds_lttng = injector->files.leaves_out_lttng = true;
    injector->syscall_hook.filter = syscall_hooks_filter(&injector->arena, true);
}

void injector_fini(struct injector *injector)
{
    vec_each (object, &injector->all) {
        if ((*object)->patches)
            patch_set_free((*object)->patches);
        vec_fini(&(*object)->sites);
        returns_fini(&(*object)->returns);
        error_free((*object)->plan_failure);
    }
    map_each (entry, &injector->plans)
        plan_free(entry->value);
    object_cache_fini(&injector->files);
    map_fini(&injector->skipped_keys);
    map_fini(&injector->objects);
    vec_fini(&injector->all);
    map_fini(&injector->plans);
    map_fini(&injector->code_numbers);
    vec_fini(&injector->skipped);
    vec_fini(&injector->held_skips);
    vec_fini(&injector->notes);
    arena_fini(&injector->arena);
}

struct injector_plan injector_replan(struct injector *injector, struct injector_plan next)
{
    struct injector_plan last = {injector->plan, injector->objects, injector->matched};
    map_put(&injector->plans, (uintptr_t)next.plan, next.plan);
    injector->plan = next.plan;
    injector->objects = next.objects;
    injector->matched = next.matched;
    return last;
}

bool injector_needs_loads(const struct injector *injector)
{
    return injector->watches_loads || injector->may_divert ||
           plan_covers_libraries(injector->plan) || injector->consumer->packetizer.has_backtraces;
}

void injector_skip(struct injector *injector, struct skipped skipped)
{
    if (injector->holds_skips) {
        skipped.reason = arena_strdup(&injector->arena, skipped.reason);
        vec_push(&injector->held_skips, (struct held_skip){injector->plan, skipped});
        return;
    }
    scoped_free char *key = xformat("%s\n%s\n%s", skipped.function,
                                    skipped.object ? skipped.object : "", skipped.reason);
    if (map_get_text(&injector->skipped_keys, key))
        return;
    map_put_text(&injector->skipped_keys, key, injector);
    skipped.reason = arena_strdup(&injector->arena, skipped.reason);
    vec_push(&injector->skipped, skipped);
    struct packetizer *packetizer = &injector->consumer->packetizer;
    HOLD_CONSUMER(injector->consumer);
    if (!packetizer->sink_error)
        packetizer_check(packetizer, packetizer->sink->ops->skip(packetizer->sink, &skipped));
}

void injector_release_skips(struct injector *injector, const struct plan *rejected)
{
    injector->holds_skips = false;
    vec_each (held, &injector->held_skips)
        if (held->plan != rejected)
            injector_skip(injector, held->skipped);
    injector->held_skips.count = 0;
}

void injector_skip_object(struct injector *injector, struct object *object, const char *reason)
{
    vec_each (site, &object->sites) {
        const struct subject *subject = site->is_probe ? site->stub.on_hit->subject : NULL;
        if (subject)
            injector_skip(injector, (struct skipped){subject->name, subject->object, reason});
    }
}

// An image is planned once, even if it comes in several roles.
static struct error *plan_image(struct injector *injector, struct object *object)
{
    static const struct object_plan nothing;
    uint64_t identity[] = {(uintptr_t)object->image, object->role.is_main};
    object->plan = map_get_bytes(&injector->objects, identity, sizeof identity);
    if (object->plan)
        return NULL;
    struct error *error = NULL;
    if (object->role.is_main || plan_covers_libraries(injector->plan))
        error = plan_object(injector->plan, object->image, object->role.is_main, &object->plan);
    if (error || !object->plan)
        object->plan = &nothing;
    map_put_bytes(&injector->objects, identity, sizeof identity, (void *)object->plan);
    return error;
}

static const struct patch_set *find_previous_patches(const struct injector *injector,
                                                     const struct object *object)
{
    for (size_t i = injector->all.count; i--;)
        if (injector->all.items[i]->image == object->image && injector->all.items[i]->patches)
            return injector->all.items[i]->patches;
    return NULL;
}

struct error *injector_object(struct injector *injector, struct image *image, struct role role,
                              struct object **out)
{
    uint64_t identity[] = {(uintptr_t)image, role.is_main, role.is_loader};
    if ((*out = map_get_bytes(&injector->objects, identity, sizeof identity)))
        return NULL;
    struct object *object = *out = arena_new(&injector->arena, struct object);
    *object = (struct object){.key = injector->all.count + 1, .image = image, .role = role};
    vec_push(&injector->all, object);
    map_put_bytes(&injector->objects, identity, sizeof identity, object);
    struct error *error = plan_image(injector, object);
    object->plan_failure = error ? error_copy(error) : NULL;

    sites_plan(injector, object, find_previous_patches(injector, object));
    if (injector->feeds_lttng && injector->consumer->packetizer.has_backtraces)
        vec_push(&injector->notes,
                 "LTTng keeps no names for backtraces; plain 'graft record' does");
    return error;
}
