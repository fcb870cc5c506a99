#include "arch/branches.h"

#include "arch/x86_64/cold_name.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/slots.h"

#include <string.h>

enum { MODRM_CALL_SLOT = 0x15, MODRM_JUMP_SLOT = 0x25, LONG_BRANCH_SIZE = 6 };

// The size of the branch that `bytes` look like, or 0.
static unsigned branch_size(const uint8_t *bytes)
{
    if (bytes[0] == OPCODE_CALL || bytes[0] == OPCODE_JMP_NEAR)
        return NEAR_JUMP_SIZE;
    if (bytes[0] == OPCODE_ESCAPE)
        return (bytes[1] & ~CONDITION_MASK) == OPCODE_JCC_NEAR ? LONG_BRANCH_SIZE : 0;
    if (bytes[0] == OPCODE_INDIRECT)
        return bytes[1] == MODRM_CALL_SLOT || bytes[1] == MODRM_JUMP_SLOT ? LONG_BRANCH_SIZE : 0;
    return bytes[0] == OPCODE_JMP_SHORT || (bytes[0] & ~CONDITION_MASK) == OPCODE_JCC_SHORT
               ? SHORT_JUMP_SIZE
               : 0;
}

void branches_scan(struct image *image, uint64_t start, uint64_t end, struct call_sites *sites)
{
    struct code *code = code_of(image);
    size_t count;
    const struct region *regions = image_regions(image, &count);
    for (const struct region *region = regions; region < regions + count; region++) {
        uint64_t first = start > region->address ? start : region->address;
        uint64_t last = region->address + region->size < end ? region->address + region->size : end;
        if (!region->is_code || strncmp(region->name, ".plt", strlen(".plt")) == 0)
            continue;
        for (uint64_t at = first; at + SHORT_JUMP_SIZE <= last; at++) {
            const uint8_t *bytes = region->bytes + (at - region->address);
            unsigned size = branch_size(bytes);
            if (!size || at + size > last)
                continue;
            uint64_t next = at + size;
            uint64_t target = next + (size == SHORT_JUMP_SIZE ? read_short_distance(bytes + 1)
                                                              : read_distance(bytes + size - 4));
            const struct chunk *chunk = code_chunk_at(code, target);
            if (bytes[0] == OPCODE_INDIRECT)
                target = slots_find(code, target).address;
            else if (chunk && !chunk->function)
                target = slots_find_behind(code, target).address;
            else if (!chunk || chunk->address != target)
                continue;
            bool is_call = bytes[0] == OPCODE_CALL ||
                           (bytes[0] == OPCODE_INDIRECT && bytes[1] == MODRM_CALL_SLOT);
            if (target)
                vec_push(sites, (struct call_site){target, at, is_call ? next : 0});
        }
    }
}

bool branches_confirm(struct image *image, const struct call_site *site)
{
    // Four bytes hardly ever lead to the start of a function by chance, but one may.
    if (site->return_address)
        return true;
    struct instruction jump;
    const struct function *from = image_function_at(image, site->from);
    return from && from->address != site->address && code_find(code_of(image), site->from, &jump) &&
           (instruction_is_direct(&jump)
                ? jump.target == site->address || slots_address_behind(code_of(image), jump.target)
                : jump.flow == FLOW_INDIRECT_JUMP);
}

bool branches_is_part(const struct function *function)
{
    return function->symbol_count && is_cold_name(function->symbols[0]->name);
}

bool branches_may_enter(struct image *image, const struct function *function)
{
    return references_is_branched_to(code_of(image), function);
}
