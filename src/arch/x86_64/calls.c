#include "arch/calls.h"

#include "arch/x86_64/block.h"
#include "arch/x86_64/slots.h"
#include "image/kept_relocations.h"

struct call_search {
    const struct region *region;
    const struct addresses *targets;
    struct direct_calls *calls;
};

static block pick_calls(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    return block_equal(bytes, OPCODE_CALL);
}

static void add_call(void *context, const uint8_t *bytes, size_t offset)
{
    struct call_search *search = context;
    const struct addresses *targets = search->targets;
    uint64_t end = search->region->address + offset + NEAR_JUMP_SIZE;
    uint64_t target = end + read_distance(bytes + 1);
    size_t rank = address_rank(targets->items, targets->count, sizeof target, 0, target);
    if (rank && targets->items[rank - 1] == target)
        vec_push(search->calls, (struct direct_call){end, target});
}

void calls_find(struct image *image, const struct addresses *targets, struct direct_calls *calls)
{
    size_t count;
    for (const struct region *region = image_regions(image, &count); count--; region++) {
        struct call_search search = {region, targets, calls};
        if (region->is_code && targets->count)
            block_scan(image_load_region(image, region), region->size, region->size, &search,
                       pick_calls, add_call);
    }
}

void calls_find_relocated(struct image *image, const struct direct_calls *calls, struct map *names)
{
    scoped_map fields = {0};
    vec_each (call, calls)
        map_put(&fields, call->return_address - sizeof(int32_t), call);
    scoped_vec struct kept_relocations kept = {0};
    kept_relocations_find(image, &fields, &kept);
    vec_each (relocation, &kept)
        map_put(names, relocation->address + sizeof(int32_t), (void *)relocation->symbol);
}

static uint64_t find_callee(struct code *code, const struct instruction *at)
{
    if (!instruction_is_direct(at))
        return at->field_size ? slots_find(code, at->target).address : 0;
    return slots_is_stub(code, at->target) ? slots_find_behind(code, at->target).address
                                           : at->target;
}

bool calls_always_reach(struct image *image, const struct function *function, callee_test *test,
                        const void *context)
{
    struct code *code = code_of(image);
    scoped_vec struct addresses pending = {0};
    scoped_map visited = {0};
    bool is_reached = false;
    vec_push(&pending, function->address);
    while (pending.count) {
        uint64_t address = pending.items[--pending.count];
        // Only a call that never returns runs on beyond the end.
        if (!function_holds(function, address) || map_get(&visited, address))
            continue;
        map_put(&visited, address, code);
        struct instruction at;
        if (!code_decode(code, address, &at) || at.flow == FLOW_RETURN)
            return false;
        bool jumps = at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH;
        bool leaves =
            at.flow == FLOW_INDIRECT_JUMP || (jumps && !function_holds(function, at.target));
        bool is_wanted =
            (leaves || instruction_is_call(&at)) && test(context, find_callee(code, &at));
        if (leaves && !is_wanted)
            return false;
        is_reached |= is_wanted;
        if (jumps)
            vec_push(&pending, at.target);
        if (instruction_continues(&at) && !(is_wanted && instruction_is_call(&at)))
            vec_push(&pending, instruction_end(&at));
    }
    return is_reached;
}

uint64_t calls_find_jump(const struct image *image, const struct function *function)
{
    enum { ENDBR_SIZE = 4 };
    size_t size = function->size;
    size_t lead = size > NEAR_JUMP_SIZE ? ENDBR_SIZE : 0;
    if (size - lead != NEAR_JUMP_SIZE && size - lead != SHORT_JUMP_SIZE)
        return 0;
    const uint8_t *bytes = image_bytes(image, function->address, size);
    struct instruction at;
    if (!bytes || (lead && (!instruction_decode(bytes, size, function->address, &at) ||
                            at.mnemonic != ZYDIS_MNEMONIC_ENDBR64)))
        return 0;
    bool is_jump = instruction_decode(bytes + lead, size - lead, function->address + lead, &at) &&
                   at.flow == FLOW_JUMP && !function_holds(function, at.target);
    return is_jump ? at.target : 0;
}
