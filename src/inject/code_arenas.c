#include "inject/code_arenas.h"

#include "abi/pool.h"
#include "arch/host.h"

enum { ARENA_BYTES = 1 << 20, PLACES_TRIED = 4 };

static struct error *add_arena(struct target *target, struct mapper *mapper, uint64_t remote_addr,
                               uint64_t size, bool is_data)
{
    if (target->ledger.arena_count == LEDGER_MAX_ARENAS)
        return error_new("graft has mapped its limit of %d areas of code", LEDGER_MAX_ARENAS);
    uint64_t mapped;
    TRY(mapper->map(mapper, remote_addr, size, is_data, &mapped));
    target->ledger.arenas[target->ledger.arena_count++] =
        (struct arena_record){mapped, size, is_data ? size : 0};
    return NULL;
}

struct error *code_arenas_map(struct target *target, struct mapper *mapper, uint64_t remote_addr,
                              uint64_t size)
{
    return add_arena(target, mapper, remote_addr, size, false);
}

struct error *code_arenas_map_data(struct target *target, struct mapper *mapper, uint64_t size,
                                   uint64_t *remote_addr)
{
    TRY(add_arena(target, mapper, 0, round_up(size, LAYOUT_PAGE_BYTES), true));
    TRY(target_store_ledger(target));
    *remote_addr = target->ledger.arenas[target->ledger.arena_count - 1].remote_addr;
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
        *remote_addr = arena->remote_addr + round_up(arena->used, BATCH_ALIGNMENT);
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
struct error *code_arenas_reserve(struct target *target, const struct object *object, uint64_t bias,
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
            failure = code_arenas_map(target, mapper, place, arena_size);
    }
    return NULL;
}
