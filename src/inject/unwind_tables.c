#include "inject/unwind_tables.h"

#include "abi/backtrace.h"
#include "arch/go_runtime.h"
#include "image/go_table.h"
#include "image/go_types.h"
#include "process/maps_open.h"
#include "process/memory.h"

#include <dwarf.h>
#include <string.h>

struct unwind_objects {
    VEC_OF(struct unwind_object);
};

// The agent can search the one form of table that linkers write.
static void use_table(struct unwind_object *object, const uint8_t *head, uint64_t remote_addr,
                      uint64_t size)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint32_t count;
    if (!head || memcmp(head, usual, sizeof usual) != 0)
        return;
    memcpy(&count, head + UNWIND_TABLE_HEAD_BYTES - sizeof count, sizeof count);
    if (UNWIND_TABLE_HEAD_BYTES + count * 2 * (uint64_t)sizeof(int32_t) <= size) {
        object->table = remote_addr;
        object->row_count = count;
    }
}

static uint32_t number_of(struct injector *injector, const struct target *target,
                          const struct module *module, uint64_t code_addr)
{
    struct map *numbers = &injector->code_numbers;
    uint32_t number = (uint32_t)(uintptr_t)map_get(numbers, (uintptr_t)module->object->image);
    const struct mapping *mapping = maps_at(&target->maps, code_addr);
    struct image *copy = NULL;
    if (number || !mapping || error_discard(maps_open_image(&target->maps, mapping, &copy)))
        return number;
    image_download(copy); // now, since the thread that names frames must keep draining
    image_load_names(copy);
    // The object cache compares what its image has loaded, so a file with other names is a new one.
    image_load_names(module->object->image);
    number = consumer_register_image(injector->consumer, copy);
    map_put(numbers, (uintptr_t)module->object->image, (void *)(uintptr_t)number);
    return number;
}

// The agent reads the table of Go 1.18 and later.
static struct unwind_go describe_go(const struct module *module)
{
    struct image *image = module->object->image;
    struct go_table table = image_facts(image)->is_go ? go_table_open(image) : (struct go_table){0};
    if (table.row_width != sizeof(uint32_t) || (table.end | table.code) > UINT32_MAX ||
        table.names > table.end || !image_bytes(image, table.names, table.end - table.names))
        return (struct unwind_go){0};
    struct go_runtime runtime;
    go_runtime_find(image, &runtime);
    return (struct unwind_go){
        .bias = module->bias,
        .names = (uint32_t)table.names,
        .values = (uint32_t)table.values,
        .rows = (uint32_t)table.rows,
        .end = (uint32_t)table.end,
        .code = (uint32_t)table.code,
        .count = (uint32_t)table.count,
        .flags_at = go_table_flags_at(&table),
        .goroutine_at = go_types_find_current(image, runtime.g_type),
        .g_offset = runtime.g_offset,
        .g_offset_slot = runtime.g_offset_slot,
    };
}

// `agent` is a copy of the target's. The object keeps no number if all tables are taken.
static struct error *add_go_table(const struct target *target, struct agent *agent,
                                  struct unwind_go go, struct unwind_object *object)
{
    for (uint16_t i = 0; go.count && i < AGENT_MAX_GO_TABLES; i++) {
        struct unwind_go *table = &agent->go_tables[i];
        if (table->count && memcmp(table, &go, sizeof go) != 0)
            continue;
        *table = go;
        object->go_number = i + 1;
        return memory_write(target->memory_fd,
                            target->agent + offsetof(struct agent, go_tables) + i * sizeof go, &go,
                            sizeof go);
    }
    return NULL;
}

static struct unwind_object describe(struct injector *injector, const struct target *target,
                                     const struct module *module)
{
    const struct image *image = module->object->image;
    const struct image_facts *facts = image_facts(image);
    struct unwind_object object = {.code = {UINT64_MAX, 0}, .bias = module->bias};
    for (const Elf64_Phdr *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        uint64_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            object.code = (struct range){start < object.code.start ? start : object.code.start,
                                         start + segment->p_filesz};
        const struct region *region =
            segment->p_type == PT_GNU_EH_FRAME ? image_region_at(image, segment->p_vaddr) : NULL;
        if (region && segment->p_filesz >= UNWIND_TABLE_HEAD_BYTES) {
            use_table(&object, image_bytes(image, segment->p_vaddr, segment->p_filesz), start,
                      segment->p_filesz);
            object.entries = (struct range){module->bias + region->address,
                                            module->bias + region->address + region->size};
        }
    }
    const struct region *entries = image_find_region(image, ".eh_frame");
    if (entries)
        object.entries = (struct range){module->bias + entries->address,
                                        module->bias + entries->address + entries->size};
    object.number = (uint16_t)number_of(injector, target, module, object.code.start);
    return object;
}

static struct error *describe_vdso(const struct target *target, struct unwind_objects *objects)
{
    const struct mapping *mapping = maps_at(&target->maps, target->vdso.table);
    uint8_t head[UNWIND_TABLE_HEAD_BYTES];
    if (!mapping)
        return NULL;
    TRY(memory_read(target->memory_fd, target->vdso.table, head, sizeof head));
    struct unwind_object object = {.code = {mapping->address, mapping->end},
                                   .entries = {mapping->address, mapping->end}};
    use_table(&object, head, target->vdso.table, mapping->end - target->vdso.table);
    vec_push(objects, object);
    return NULL;
}

// The keys of a process's struct unwind_cache. `cache_addr` is 0 if it has none.
struct cache_keys {
    uint64_t cache_addr, last;
};

static struct error *write_cache(const struct target *target, const struct cache_keys *keys,
                                 size_t offset, uint64_t word)
{
    return keys->cache_addr
               ? memory_write(target->memory_fd, keys->cache_addr + offset, &word, sizeof word)
               : NULL;
}

static struct error *assign_keys(const struct target *target, struct cache_keys *keys, size_t index,
                                 struct range code)
{
    uint64_t bias = keys->last + 1 - code.start / UNWIND_CACHE_SETS;
    if (code.end > code.start)
        keys->last = bias + code.end / UNWIND_CACHE_SETS;
    TRY(write_cache(target, keys, offsetof(struct unwind_cache, key_biases) + index * sizeof bias,
                    bias));
    return write_cache(target, keys, offsetof(struct unwind_cache, last_key), keys->last);
}

// An empty range of code keeps a thread from using the place while the rest changes.
static struct error *store(const struct target *target, struct cache_keys *keys, size_t index,
                           struct unwind_object object)
{
    uint64_t remote_addr = target->agent + offsetof(struct agent, objects) + index * sizeof object;
    uint64_t end_addr = remote_addr + offsetof(struct unwind_object, code.end);
    struct range code = object.code;
    object.code.end = 0;
    TRY(memory_write(target->memory_fd, end_addr, &object.code.end, sizeof code.end));
    TRY(assign_keys(target, keys, index, code));
    TRY(memory_write(target->memory_fd, remote_addr, &object, sizeof object));
    return memory_write(target->memory_fd, end_addr, &code.end, sizeof code.end);
}

static bool remove_equal(struct unwind_objects *objects, const struct unwind_object *wanted)
{
    for (size_t i = 0; i < objects->count; i++) {
        if (memcmp(&objects->items[i], wanted, sizeof *wanted) == 0) {
            vec_swap_remove(objects, i);
            return true;
        }
    }
    return false;
}

struct error *unwind_tables_update(struct injector *injector, struct target *target,
                                   const struct modules *modules, struct mapper *mapper)
{
    if (!injector->has_backtraces)
        return NULL;
    scoped_vec struct unwind_objects missing = {0};
    TRY(describe_vdso(target, &missing));
    scoped_free struct agent *agent = xcalloc(1, sizeof *agent);
    TRY(memory_read(target->memory_fd, target->agent, agent, sizeof *agent));
    vec_each (module, modules) {
        vec_push(&missing, describe(injector, target, module));
        TRY(add_go_table(target, agent, describe_go(module), vec_last(&missing)));
    }
    struct cache_keys keys = {agent->backtrace_memory, 0};
    if (keys.cache_addr)
        TRY(memory_read(target->memory_fd, keys.cache_addr, &keys.last, sizeof keys.last));
    // Objects that are listed already would have no keys. Without it backtraces are only slower.
    else if (!agent->object_count)
        error_free(code_arenas_map_data(target, mapper, sizeof(struct backtrace_memory),
                                        &keys.cache_addr));

    bool is_current[AGENT_MAX_OBJECTS] = {0};
    uint32_t count =
        agent->object_count < AGENT_MAX_OBJECTS ? agent->object_count : AGENT_MAX_OBJECTS;
    for (uint32_t i = 0; i < count; i++)
        is_current[i] = remove_equal(&missing, &agent->objects[i]);
    uint32_t index = 0;
    for (; index < AGENT_MAX_OBJECTS && (index < count || missing.count); index++)
        if (!is_current[index])
            TRY(store(target, &keys, index,
                      missing.count ? missing.items[--missing.count] : (struct unwind_object){0}));
    TRY(target_set(target, backtrace_memory, keys.cache_addr));
    TRY(target_set(target, object_count, index));
    return write_cache(target, &keys, offsetof(struct unwind_cache, last_key), keys.last + 1);
}
