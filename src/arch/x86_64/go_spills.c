#include "arch/go_spills.h"

#include "arch/x86_64/go_listing.h"

#include <string.h>

enum { WORD = 8, MAX_CHECK_INSTRUCTIONS = 4, MAX_INSTRUCTIONS = 2 * GO_MAX_SPILLS };

static struct go_listing list_from(const struct image *image, const struct function *function,
                                   uint64_t address)
{
    uint64_t left = function->address + function->size - address;
    return (struct go_listing){left <= function->size ? image_bytes(image, address, left) : NULL,
                               address, left};
}

static bool calls_for_stack(struct image *image, const struct instruction *call)
{
    static const char name[] = "runtime.morestack";
    const struct function *callee = image_function_at(image, call->target);
    return callee && callee->symbol_count &&
           strncmp(callee->symbols[0]->name, name, strlen(name)) == 0;
}

static bool add_spill(struct go_spills *spills, const struct instruction *store)
{
    if (spills->count == GO_MAX_SPILLS ||
        (store->mnemonic != ZYDIS_MNEMONIC_MOV && store->mnemonic != ZYDIS_MNEMONIC_MOVSS &&
         store->mnemonic != ZYDIS_MNEMONIC_MOVSD))
        return false;
    struct full_instruction full;
    instruction_expand(store, &full);
    const ZydisDecodedOperand *slot = &full.operands[0], *source = &full.operands[1];
    if (slot->type != ZYDIS_OPERAND_TYPE_MEMORY || slot->mem.base != ZYDIS_REGISTER_RSP ||
        slot->mem.index != ZYDIS_REGISTER_NONE || slot->mem.disp.value < WORD ||
        source->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    uint64_t offset = (uint64_t)slot->mem.disp.value - WORD; // the return address
    if (spills->count && offset <= spills->items[spills->count - 1].offset)
        return false;
    spills->items[spills->count++] = (struct go_spill){
        offset, register_dwarf_bit(source->reg.value), store->mnemonic != ZYDIS_MNEMONIC_MOV};
    return true;
}

struct go_spills go_spills_read(struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    if (!function)
        return (struct go_spills){0};
    // The first branch is that of the stack check.
    struct go_listing listing = list_from(image, function, address);
    struct instruction instruction = {.flow = FLOW_ON};
    for (int i = 0; instruction.flow == FLOW_ON; i++)
        if (i == MAX_CHECK_INSTRUCTIONS || !go_listing_next(&listing, &instruction))
            return (struct go_spills){0};
    if (instruction.flow != FLOW_BRANCH)
        return (struct go_spills){0};

    struct go_spills spills = {0};
    listing = list_from(image, function, instruction.target);
    for (int i = 0; i < MAX_INSTRUCTIONS && go_listing_next(&listing, &instruction); i++) {
        if (instruction.flow == FLOW_CALL && calls_for_stack(image, &instruction))
            return spills;
        if (!instruction_is_filler(&instruction) && !add_spill(&spills, &instruction))
            break;
    }
    return (struct go_spills){0};
}

struct go_registers go_spills_below(const struct go_spills *spills, uint64_t offset)
{
    struct go_registers below = {0};
    for (unsigned i = 0; i < spills->count && spills->items[i].offset < offset; i++)
        ++*(spills->items[i].is_float ? &below.floats : &below.integers);
    return below;
}
