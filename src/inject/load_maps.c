#include "inject/load_maps.h"

#include "consumer/address_spaces.h"
#include "process/memory.h"
#include "process/proc.h"

static struct symbol_index *find_symbols(struct injector *injector, struct image *image)
{
    struct map *indexes = &injector->symbol_indexes;
    struct symbol_index *symbols = map_get(indexes, (uintptr_t)image);
    if (!symbols) {
        symbols = symbol_index_new(image, (uint32_t)indexes->count + 1);
        map_put(indexes, (uintptr_t)image, symbols);
        consumer_register_symbols(injector->consumer, symbols);
    }
    return symbols;
}

// The children of a server mostly load the same libraries at the same addresses.
static uint32_t find_number(struct injector *injector, struct shared_pool *pool,
                            const struct load_map *map)
{
    size_t size = map->count * sizeof *map->items;
    uint32_t number = (uint32_t)(uintptr_t)map_get_bytes(&pool->load_maps, map->items, size);
    if (!number && pool->load_maps.count < POOL_MAX_LOAD_MAPS) {
        number = ++injector->load_map_count;
        map_put_bytes(&pool->load_maps, map->items, size, (void *)(uintptr_t)number);
    }
    return number;
}

struct error *load_maps_update(struct injector *injector, struct target *target,
                               const struct modules *modules)
{
    struct shared_pool *pool = injector_find_pool(injector, target->ledger.pool_inode);
    if (!injector->names_pointers || !pool || !modules->count)
        return NULL;
    struct proc_status status;
    TRY(proc_status(target->tid, &status));
    TRY(target_set(target, settings.reports_loads, true));
    struct load_state before;
    uint64_t state_addr = target->agent + offsetof(struct agent, loads);
    TRY(memory_read(target->memory_fd, state_addr, &before, sizeof before));

    struct load_change change = {.pid = target->pid, .pool_inode = pool->inode};
    vec_each (module, modules)
        vec_push(&change.map, (struct loaded_object){find_symbols(injector, module->object->image),
                                                     module->bias});
    change.number = find_number(injector, pool, &change.map);
    struct load_state state = {.map = change.number, .vpid = status.vpid};
    struct error *error = memory_write(target->memory_fd, state_addr, &state, sizeof state);
    // After the write, so that any thread that has brought an older map began before this time.
    change.ticks = clock_sync_ticks(consumer_clock(injector->consumer));
    change.unload_ticks = before.unload_ticks && before.unload_ticks < change.ticks
                              ? before.unload_ticks
                              : change.ticks;
    consumer_note_loads(injector->consumer, &change);
    return error;
}
