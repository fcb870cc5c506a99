#include "arch/imports.h"

#include "arch/x86_64/block.h"
#include "arch/x86_64/slots.h"

enum { SLOT_BRANCH_SIZE = 6, MODRM_REG_CALL = 2 << 3 };

struct import_search {
    struct code *code;
    const struct region *region;
    struct import_uses *uses;
    struct import_calls *calls;
    struct map stubs; // the target of a call -> the slot behind it, plus one
};

static block pick_slot_branches(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    return block_equal(bytes, OPCODE_INDIRECT) &
           (block_equal(bytes + 1, MODRM_REG_CALL | MODRM_RIP) |
            block_equal(bytes + 1, MODRM_REG_JMP | MODRM_RIP));
}

static void add_use(void *context, const uint8_t *bytes, size_t offset)
{
    struct import_search *search = context;
    struct code *code = search->code;
    uint64_t address = search->region->address + offset, end = address + SLOT_BRANCH_SIZE;
    struct slot slot = slots_find(code, end + read_distance(bytes + 2));
    struct instruction at;
    if (!slot.name || !code_find(code, address, &at) || instruction_end(&at) != end ||
        (at.flow != FLOW_INDIRECT_CALL && at.flow != FLOW_INDIRECT_JUMP) || !at.field_size)
        return;
    vec_push(search->uses, (struct import_use){.jump = {.address = at.address,
                                                        .target = at.target,
                                                        .bytes = at.bytes,
                                                        .size = at.size,
                                                        .kind = EXIT_SLOT},
                                               .symbol = slot.symbol,
                                               .is_call = at.flow == FLOW_INDIRECT_CALL});
}

static block pick_calls(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    return block_equal(bytes, OPCODE_CALL) | (block_equal(bytes, OPCODE_INDIRECT) &
                                              block_equal(bytes + 1, MODRM_REG_CALL | MODRM_RIP));
}

static uint64_t find_slot_behind(struct import_search *search, uint64_t target)
{
    if (target - search->code->low >= search->code->size)
        return 0;
    uintptr_t found = (uintptr_t)map_get(&search->stubs, target);
    if (!found) {
        found = slots_address_behind(search->code, target) + 1;
        map_put(&search->stubs, target, (void *)found);
    }
    return found - 1;
}

static void add_call(void *context, const uint8_t *bytes, size_t offset)
{
    struct import_search *search = context;
    size_t size = *bytes == OPCODE_CALL ? NEAR_JUMP_SIZE : SLOT_BRANCH_SIZE;
    uint64_t end = search->region->address + offset + size;
    uint64_t target = end + read_distance(bytes + size - sizeof(int32_t));
    uint64_t slot = *bytes == OPCODE_CALL ? find_slot_behind(search, target) : target;
    const char *name = slot ? slots_find(search->code, slot).name : NULL;
    if (name)
        vec_push(search->calls, (struct import_call){end, slot, name});
}

// Moves on to the next region of code, and returns its bytes; NULL after the last.
static const uint8_t *next_region(struct import_search *search)
{
    size_t count;
    const struct region *regions = image_regions(search->code->image, &count);
    for (size_t i = search->region ? (size_t)(search->region - regions) + 1 : 0; i < count; i++) {
        search->region = &regions[i];
        if (regions[i].is_code)
            return image_load_region(search->code->image, search->region);
    }
    return NULL;
}

void imports_find_uses(struct image *image, struct import_uses *uses)
{
    struct import_search search = {.code = code_of(image), .uses = uses};
    for (const uint8_t *bytes; (bytes = next_region(&search));)
        block_scan(bytes, search.region->size, search.region->size, &search, pick_slot_branches,
                   add_use);
}

void imports_find_calls(struct image *image, struct import_calls *calls)
{
    struct import_search search = {.code = code_of(image), .calls = calls};
    for (const uint8_t *bytes; (bytes = next_region(&search));)
        block_scan(bytes, search.region->size, search.region->size, &search, pick_calls, add_call);
    map_fini(&search.stubs);
}
