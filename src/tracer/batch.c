#include "tracer/batch.h"

#include "arch/host.h"
#include "image/address.h"
#include "process/memory.h"

#include <string.h>

enum { ARENA_BYTES = 1 << 20, ALIGNMENT = 64, PLACES_TRIED = 4 };

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

struct error *batch_map_arena(struct target *target, struct mapper *mapper, uint64_t remote_addr,
                              uint64_t size)
{
    if (target->ledger.arena_count == LEDGER_MAX_ARENAS)
        return error_new("graft has mapped its limit of %d areas of code", LEDGER_MAX_ARENAS);
    uint64_t mapped;
    TRY(mapper->map(mapper, remote_addr, size, &mapped));
    target->ledger.arenas[target->ledger.arena_count++] = (struct arena_record){mapped, size, 0};
    return NULL;
}

// The addresses from which a jump reaches all of the object, and where the object starts.
static struct range find_reach(const struct image *image, uint64_t bias, uint64_t *object_start)
{
    const struct image_facts *facts = image_facts(image);
    uint64_t low = UINT64_MAX, high = 0;
    for (const Elf64_Phdr *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        if (segment->p_type == PT_LOAD) {
            low = segment->p_vaddr < low ? segment->p_vaddr : low;
            high = segment->p_vaddr + segment->p_memsz > high ? segment->p_vaddr + segment->p_memsz
                                                              : high;
        }
    }
    *object_start = low + bias;
    uint64_t end = low + bias + patch_reach();
    return (struct range){high + bias > patch_reach() ? high + bias - patch_reach() : 0,
                          end < host_address_limit() ? end : host_address_limit()};
}

static bool take_space(struct ledger_head *ledger, struct range reach, uint64_t size,
                       uint64_t *remote_addr)
{
    for (struct arena_record *arena = ledger->arenas; arena < ledger->arenas + ledger->arena_count;
         arena++) {
        *remote_addr = arena->remote_addr + round_up(arena->used, ALIGNMENT);
        uint64_t end = *remote_addr + size;
        if (*remote_addr >= reach.start && end <= reach.end &&
            end <= arena->remote_addr + arena->size) {
            arena->used = end - arena->remote_addr;
            return true;
        }
    }
    return false;
}

// Just below the object if that is free, and else as far above it as can be, since the heap grows
// from the end of the executable.
struct error *batch_reserve(struct target *target, const struct object *object, uint64_t bias,
                            uint64_t size, struct mapper *mapper, uint64_t *remote_addr)
{
    uint64_t object_start;
    struct range reach = find_reach(object->image, bias, &object_start);
    uint64_t arena_size = round_up(
        size + (object->role.is_main ? 0 : (uint64_t)target->ledger.arena_count * ARENA_BYTES),
        ARENA_BYTES);
    scoped(error) failure = NULL;
    for (int tries = 0; !take_space(&target->ledger, reach, size, remote_addr); tries++) {
        if (tries == PLACES_TRIED)
            return failure ? take(failure) : error_new("there is no free memory near it");
        TRY(maps_read(target->tid, &target->maps));
        uint64_t place = maps_find_gap(&target->maps, reach.start, object_start, arena_size);
        if (!place)
            place = maps_find_gap(&target->maps, object_start, reach.end, arena_size);
        error_free(take(failure));
        if (place)
            failure = batch_map_arena(target, mapper, place, arena_size);
    }
    return NULL;
}

static struct error *generate_stubs(const struct object *object, struct stubs *stubs,
                                    size_t *offsets)
{
    for (size_t i = 0; i < object->plantings.count; i++)
        TRY(stubs_add(stubs, &object->plantings.items[i].stub, &offsets[i]));
    return NULL;
}

static void list_semaphores(const struct object *object, uint64_t bias,
                            struct addresses *semaphores)
{
    vec_each (planting, &object->plantings)
        if (planting->semaphore_address)
            vec_push(semaphores, planting->semaphore_address + bias);
    addresses_sort(semaphores);
}

static size_t area_size(const struct landmarks *landmarks)
{
    return sizeof(struct code_area) + landmarks->count * sizeof(struct landmark) +
           landmarks->rules.count * sizeof(struct landmark_rules);
}

// The area lies right after its code, and the rules after its landmarks.
static void fill_area(struct code_area *area, const struct landmarks *landmarks)
{
    struct landmark_rules *rules = (struct landmark_rules *)(area->landmarks + landmarks->count);
    size_t rules_at = area->code_size + (size_t)((uint8_t *)rules - (uint8_t *)area);
    vec_each (rule, &landmarks->rules)
        *rules++ = *rule;
    vec_each (landmark, landmarks)
        area->landmarks[area->landmark_count++] = (struct landmark){
            landmark->offset, (uint32_t)(rules_at + landmark->rules * sizeof *rules),
            landmark->address};
}

static struct error *build(struct target *target, const struct object *object,
                           const struct stub_target *stub_target, struct mapper *mapper,
                           struct batch *batch)
{
    scoped(stubs) stubs = stubs_new(stub_target);
    scoped_free size_t *stub_offsets = xcalloc(object->plantings.count, sizeof *stub_offsets);
    TRY(generate_stubs(object, stubs, stub_offsets));
    scoped_vec struct addresses semaphores = {0};
    list_semaphores(object, batch->bias, &semaphores);
    batch->write_count = (uint32_t)patch_set_write_count(object->patches);
    batch->semaphore_count = (uint32_t)semaphores.count;

    size_t stubs_size;
    const uint8_t *stubs_code = stubs_bytes(stubs, &stubs_size);
    size_t semaphores_at = batch->write_count * sizeof(struct patch_write);
    size_t stubs_at = round_up(semaphores_at + semaphores.count * sizeof(uint64_t), ALIGNMENT);
    size_t code_at = round_up(stubs_at + stubs_size, ALIGNMENT);
    scoped_landmarks landmarks = {0};
    landmarks_append(&landmarks, stubs_landmarks(stubs), 0);
    landmarks_append(&landmarks, patch_set_landmarks(object->patches), code_at - stubs_at);
    size_t area_at = round_up(code_at + patch_set_code_size(object->patches), ALIGNMENT);
    scoped_vec struct addresses islands = {0};
    patch_set_list_islands(object->patches, batch->bias, &islands);
    size_t islands_at = area_at + area_size(&landmarks);
    size_t size = islands_at + islands.count * sizeof(uint64_t);
    TRY(batch_reserve(target, object, batch->bias, size, mapper, &batch->writes_addr));
    batch->code_addr = batch->writes_addr + code_at;
    batch->end_addr = batch->writes_addr + size;

    scoped_free uint8_t *bytes = xcalloc(size, 1);
    TRY(patch_set_emit(object->patches, batch->bias, batch->code_addr, bytes + code_at,
                       (struct patch_write *)bytes));
    if (semaphores.count)
        memcpy(bytes + semaphores_at, semaphores.items, semaphores.count * sizeof(uint64_t));
    memcpy(bytes + stubs_at, stubs_code, stubs_size);
    for (size_t i = 0; i < object->plantings.count; i++) {
        const struct planting *planting = &object->plantings.items[i];
        size_t prelude_at = code_at + patch_set_prelude_offset(object->patches, planting->site);
        stubs_write_prelude(stubs, planting->stub.is_mid_function,
                            (int64_t)(stubs_at + stub_offsets[i] - prelude_at), planting->id,
                            bytes + prelude_at);
    }
    struct code_area *area = (struct code_area *)(bytes + area_at);
    *area = (struct code_area){.code = batch->writes_addr + stubs_at,
                               .code_size = area_at - stubs_at,
                               .bias = batch->bias,
                               .islands = batch->writes_addr + islands_at,
                               .island_count = islands.count};
    if (islands.count)
        memcpy(bytes + islands_at, islands.items, islands.count * sizeof(uint64_t));
    fill_area(area, &landmarks);
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, code_areas),
                    &area->previous, sizeof area->previous));
    TRY(target_write_code(target, batch->writes_addr, bytes, size));
    return target_set(target, code_areas, batch->writes_addr + area_at);
}

struct error *batch_prepare(struct target *target, const struct object *object,
                            struct stub_target stubs, struct mapper *mapper, size_t *number)
{
    for (*number = 0; *number < target->batches.count; ++*number)
        if (target->batches.items[*number].object_key == object->key &&
            target->batches.items[*number].bias == stubs.bias)
            return NULL;
    if (target->batches.count == LEDGER_MAX_BATCHES)
        return error_new("the process has reached graft's limit of %d loaded objects",
                         LEDGER_MAX_BATCHES);
    struct batch batch = {.object_key = object->key, .bias = stubs.bias};
    scoped(error) failure = build(target, object, &stubs, mapper, &batch);
    if (!failure)
        vec_push(&target->batches, batch);
    TRY(target_store_ledger(target));
    return take(failure);
}

struct error *batch_read_writes(const struct target *target, size_t number, struct writes *writes)
{
    const struct batch *batch = &target->batches.items[number];
    const struct mapping *arena = maps_at(&target->maps, batch->writes_addr);
    uint64_t size = batch->write_count * sizeof(struct patch_write);
    if (size > batch->end_addr - batch->writes_addr ||
        (arena && size > arena->end - batch->writes_addr))
        return error_new("it has overwritten graft's records of it");
    vec_reserve(writes, batch->write_count);
    writes->count = batch->write_count;
    TRY(memory_read(target->memory_fd, batch->writes_addr, writes->items, size));
    vec_each (write, writes)
        if (write->size > PATCH_MAX_WRITE)
            return error_new("it has overwritten graft's records of it");
    return NULL;
}

static struct error *add_to_semaphores(const struct target *target, const struct batch *batch,
                                       int change)
{
    uint64_t list_addr = batch->writes_addr + batch->write_count * sizeof(struct patch_write);
    for (uint32_t i = 0; i < batch->semaphore_count; i++) {
        uint64_t remote_addr;
        uint16_t count;
        TRY(memory_read(target->memory_fd, list_addr + i * sizeof remote_addr, &remote_addr,
                        sizeof remote_addr));
        TRY(memory_read(target->memory_fd, remote_addr, &count, sizeof count));
        count = (uint16_t)(count + change < 0 ? 0 : count + change);
        TRY(memory_write(target->memory_fd, remote_addr, &count, sizeof count));
    }
    return NULL;
}

struct error *batch_plant(struct target *target, size_t number, const struct object *object,
                          const struct writes *writes, struct pause *pause)
{
    struct batch *batch = &target->batches.items[number];
    // The library may have been unloaded since the plan was made.
    TRY(text_check(target, writes, false));
    for (size_t i = 0, offset; pause && i < pause->positions.count; i++) {
        struct position *position = &pause->positions.items[i];
        uint64_t address = position->pc - batch->bias;
        if (patch_set_moved(object->patches, address, &offset))
            TRY(pause_move(pause, position, batch->code_addr + offset));
        else if (position->rewind &&
                 patch_set_moved(object->patches, address - position->rewind, &offset))
            TRY(pause_move(pause, position, batch->code_addr + offset + position->rewind));
    }
    batch->is_live = true;
    TRY(target_store_ledger(target));
    TRY(text_apply(target, writes));
    return add_to_semaphores(target, batch, 1);
}

// A thread may stand on a jump that graft put into padding.
static struct error *move_off_jumps(const struct target *target, const struct writes *writes,
                                    struct pause *pause)
{
    vec_each (position, &pause->positions) {
        vec_each (write, writes) {
            uint8_t now[PATCH_MAX_WRITE];
            uint64_t jump_target = patch_write_leads(write, position->pc);
            if (jump_target && target_is_in_arenas(&target->ledger, jump_target) &&
                !error_discard(memory_read(target->memory_fd, position->pc, now, write->size)) &&
                memcmp(now, write->bytes, write->size) == 0)
                TRY(pause_move(pause, position, jump_target));
        }
    }
    return NULL;
}

struct error *batch_lift(struct target *target, size_t number, const struct writes *writes,
                         struct pause *pause)
{
    struct batch *batch = &target->batches.items[number];
    const struct mapping *mapping =
        writes->count ? maps_at(&target->maps, writes->items[0].remote_addr) : NULL;
    if (mapping && maps_is_code(mapping)) {
        TRY(move_off_jumps(target, writes, pause));
        TRY(text_undo(target, writes));
        TRY(add_to_semaphores(target, batch, -1));
    }
    batch->is_live = false;
    return target_store_ledger(target);
}
