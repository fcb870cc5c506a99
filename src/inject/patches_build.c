#include "inject/patches_build.h"

#include "abi/callers.h"
#include "image/address.h"
#include "process/memory.h"

#include <string.h>

// Puts a stub that follows the routes of site number `first` in the place of that site's own.
static struct error *add_router(const struct object *object, size_t first, uint64_t bias,
                                struct stubs *stubs, size_t *offsets)
{
    const struct probe_site *sites = object->sites.items;
    const struct stub_request *request = &sites[first].stub;
    size_t silent;
    TRY(stubs_add(stubs,
                  &(struct stub_request){.role = ROLE_SILENT_ENTRY,
                                         .may_be_part = request->may_be_part,
                                         .lacks_red_zone = request->lacks_red_zone},
                  &silent));
    scoped_map chosen = {0};
    for (size_t i = first + 1; i < object->sites.count && sites[i].stub.choice; i++)
        map_put(&chosen, sites[i].stub.choice, (void *)i);
    scoped_vec struct stub_routes routes = {0};
    for (const struct route *route = request->routes; routes.count < request->route_count;
         route++) {
        size_t number = (uintptr_t)map_get(&chosen, route->choice);
        vec_push(&routes,
                 (struct stub_route){route->key + (route->key & CALLER_NAME_BIT ? 0 : bias),
                                     stubs_find_body(stubs, number ? offsets[number] : silent),
                                     number ? sites[number].id : 0});
    }
    struct stub_route otherwise = {0, stubs_find_body(stubs, offsets[first]), sites[first].id};
    return stubs_add_router(stubs, request, &routes, otherwise, &offsets[first]);
}

static struct error *generate_stubs(const struct object *object, uint64_t bias, struct stubs *stubs,
                                    size_t *offsets)
{
    for (size_t i = 0; i < object->sites.count; i++) {
        const struct stub_request *stub = &object->sites.items[i].stub;
        // Most sites are exits, and alike.
        if (i && stub->role == ROLE_EXIT && object->sites.items[i - 1].stub.role == ROLE_EXIT &&
            object->sites.items[i - 1].stub.flags == stub->flags)
            offsets[i] = offsets[i - 1];
        else
            TRY(stubs_add(stubs, stub, &offsets[i]));
    }
    for (size_t i = 0; i < object->sites.count; i++)
        if (object->sites.items[i].stub.routes)
            TRY(add_router(object, i, bias, stubs, offsets));
    return NULL;
}

static void list_entries(const struct object *object, uint64_t bias, struct addresses *entries)
{
    vec_each (function, &object->returns.functions)
        if (function->way != RETURNS_NONE)
            vec_push(entries, function->address + bias);
    addresses_sort(entries);
}

static void list_semaphores(const struct object *object, uint64_t bias,
                            struct addresses *semaphores)
{
    vec_each (site, &object->sites)
        if (site->semaphore_address)
            vec_push(semaphores, site->semaphore_address + bias);
    addresses_sort(semaphores);
}

static size_t area_size(const struct unwind_rows *unwind_rows)
{
    return sizeof(struct code_area) + unwind_rows->count * sizeof(struct unwind_row) +
           unwind_rows->rules.count * sizeof(struct unwind_row_rules);
}

// The area lies right after its code, and the rules after its unwind rows.
static void fill_area(struct code_area *area, const struct unwind_rows *unwind_rows)
{
    struct unwind_row_rules *rules =
        (struct unwind_row_rules *)(area->unwind_rows + unwind_rows->count);
    size_t rules_at = area->code_size + (size_t)((uint8_t *)rules - (uint8_t *)area);
    vec_each (rule, &unwind_rows->rules)
        *rules++ = *rule;
    vec_each (unwind_row, unwind_rows)
        area->unwind_rows[area->unwind_row_count++] = (struct unwind_row){
            unwind_row->offset, (uint32_t)(rules_at + unwind_row->rules * sizeof *rules),
            unwind_row->address};
}

struct error *patches_build(struct target *target, const struct object *object,
                            const struct stub_target *stub_target, struct mapper *mapper,
                            struct patch_batch *batch)
{
    scoped(stubs) stubs = stubs_new(stub_target);
    scoped_free size_t *stub_offsets = xcalloc(object->sites.count, sizeof *stub_offsets);
    TRY(generate_stubs(object, batch->bias, stubs, stub_offsets));
    scoped_vec struct addresses semaphores = {0};
    list_semaphores(object, batch->bias, &semaphores);
    batch->write_count = (uint32_t)patch_set_write_count(object->patches);
    batch->semaphore_count = (uint32_t)semaphores.count;

    size_t semaphores_at = batch->write_count * sizeof(struct patch_write);
    size_t stubs_at =
        round_up(semaphores_at + semaphores.count * sizeof(uint64_t), BATCH_ALIGNMENT);
    size_t code_at = round_up(stubs_at + stubs_size(stubs), BATCH_ALIGNMENT);
    scoped_unwind_rows unwind_rows = {0};
    vec_reserve(&unwind_rows,
                stubs_unwind_rows(stubs)->count + patch_set_unwind_rows(object->patches)->count);
    unwind_rows_append(&unwind_rows, stubs_unwind_rows(stubs), 0);
    unwind_rows_append(&unwind_rows, patch_set_unwind_rows(object->patches), code_at - stubs_at);
    size_t area_at = round_up(code_at + patch_set_code_size(object->patches), BATCH_ALIGNMENT);
    scoped_vec struct addresses islands = {0};
    patch_set_list_islands(object->patches, batch->bias, &islands);
    size_t islands_at = area_at + area_size(&unwind_rows);
    scoped_vec struct addresses entries = {0};
    list_entries(object, batch->bias, &entries);
    size_t entries_at = islands_at + islands.count * sizeof(uint64_t);
    size_t table_at = entries_at + entries.count * sizeof(uint64_t);
    size_t size = table_at + resume_hook_table_size(&object->resume_hook, object->patches);
    TRY(code_arenas_reserve(target, object, batch->bias, size, mapper, &batch->writes_addr));
    batch->code_addr = batch->writes_addr + code_at;
    batch->end_addr = batch->writes_addr + size;

    scoped_free uint8_t *bytes = xcalloc(size, 1);
    TRY(patch_set_emit(object->patches, batch->bias, batch->code_addr, bytes + code_at,
                       (struct patch_write *)bytes));
    resume_hook_emit(&object->resume_hook, object->patches,
                     (struct resume_hook_output){batch->bias, batch->code_addr,
                                                 batch->writes_addr + table_at, bytes + code_at,
                                                 bytes + table_at, (struct patch_write *)bytes});
    if (semaphores.count)
        memcpy(bytes + semaphores_at, semaphores.items, semaphores.count * sizeof(uint64_t));
    stubs_write(stubs, batch->writes_addr + stubs_at, bytes + stubs_at);
    for (size_t i = 0; i < object->sites.count; i++) {
        const struct probe_site *site = &object->sites.items[i];
        size_t prelude_at = code_at + patch_set_prelude_offset(object->patches, site->number);
        stubs_write_prelude(stub_target, &site->stub, batch->writes_addr + prelude_at,
                            batch->writes_addr + stubs_at + stub_offsets[i], site->id,
                            bytes + prelude_at);
    }
    struct code_area *area = (struct code_area *)(bytes + area_at);
    *area = (struct code_area){.code = batch->writes_addr + stubs_at,
                               .code_size = area_at - stubs_at,
                               .bias = batch->bias,
                               .islands = batch->writes_addr + islands_at,
                               .island_count = islands.count,
                               .entries = batch->writes_addr + entries_at,
                               .entry_count = entries.count};
    if (islands.count)
        memcpy(bytes + islands_at, islands.items, islands.count * sizeof(uint64_t));
    if (entries.count)
        memcpy(bytes + entries_at, entries.items, entries.count * sizeof(uint64_t));
    fill_area(area, &unwind_rows);
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, code_areas),
                    &area->previous, sizeof area->previous));
    TRY(target_write_code(target, batch->writes_addr, bytes, size));
    return target_set(target, code_areas, batch->writes_addr + area_at);
}
