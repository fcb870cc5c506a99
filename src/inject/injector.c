#include "inject/injector.h"

#include "inject/prefetch.h"
#include "inject/syscall_hooks.h"

void injector_init(struct injector *injector, struct consumer *consumer, enum probe_action action,
                   bool feeds_lttng, bool follows_children)
{
    *injector = (struct injector){.consumer = consumer,
                                  .feeds_lttng = feeds_lttng,
                                  .follows_children = follows_children,
                                  .files.leaves_out_lttng = feeds_lttng,
                                  .omissions.consumer = consumer};
    ending_classes_init(&injector->endings, &injector->arena, action);
    injector->syscall_hook.filter = syscall_hooks_filter(&injector->arena, feeds_lttng);
}

static void object_fini(struct object *object)
{
    if (object->patches)
        patch_set_free(object->patches);
    vec_fini(&object->sites);
    vec_fini(&object->skipped);
    vec_fini(&object->notes);
    vec_fini(&object->import_calls);
    returns_fini(&object->returns);
    error_free(object->plan_failure);
}

void injector_fini(struct injector *injector)
{
    prefetch_finish(injector->prefetch, &injector->files, false);
    vec_each (object, &injector->objects)
        object_fini(*object);
    vec_fini(&injector->objects);
    object_cache_fini(&injector->files);
    map_fini(&injector->code_numbers);
    map_fini(&injector->span_kinds);
    map_fini(&injector->symbol_indexes);
    map_fini(&injector->withdrawing_images);
    vec_fini(&injector->pools);
    map_fini(&injector->pools_by_inode);
    omissions_fini(&injector->omissions);
    rewrite_log_fini(&injector->rewrite_log);
    vec_fini(&injector->notes);
    map_fini(&injector->counted_sites);
    arena_fini(&injector->arena);
}

void injector_add_pool(struct injector *injector, struct shared_pool *pool)
{
    vec_push(&injector->pools, pool);
    map_put(&injector->pools_by_inode, pool->inode, pool);
}

void injector_remove_pool(struct injector *injector, size_t index)
{
    map_remove(&injector->pools_by_inode, injector->pools.items[index]->inode);
    vec_swap_remove(&injector->pools, index);
}

struct shared_pool *injector_find_pool(const struct injector *injector, uint64_t inode)
{
    return map_get(&injector->pools_by_inode, inode);
}

bool injector_follows(const struct injector *injector, const struct target *target)
{
    const struct shared_pool *pool = injector_find_pool(injector, target->ledger.pool_inode);
    return pool && (injector->follows_children || pool->first_pid == target->pid);
}

bool injector_needs_loads(const struct injector *injector, const struct plan *plan)
{
    return injector->watches_loads || injector->may_divert || injector->has_backtraces ||
           injector->names_pointers || plan_covers_libraries(plan);
}
