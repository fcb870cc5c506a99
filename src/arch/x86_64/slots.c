#include "arch/x86_64/slots.h"

#include <string.h>

static void read_relocations(struct code *code, int64_t table_tag, int64_t size_tag)
{
    const struct region *got = image_find_region(code->image, ".got");
    size_t size = image_dynamic_value(code->image, size_tag);
    const uint8_t *table =
        image_bytes(code->image, image_dynamic_value(code->image, table_tag), size);
    for (size_t at = 0; table && at + sizeof(Elf64_Rela) <= size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, table + at, sizeof relocation);
        uint64_t type = ELF64_R_TYPE(relocation.r_info);
        struct slot slot = {.symbol = (uint32_t)ELF64_R_SYM(relocation.r_info)};
        if (type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT)
            slot.name = image_dynamic_symbol(code->image, slot.symbol, &slot.address);
        else if (type == R_X86_64_RELATIVE && got && relocation.r_offset - got->address < got->size)
            slot.address = (uint64_t)relocation.r_addend;
        else
            continue;
        map_put(&code->slots, relocation.r_offset, arena_copy(&code->arena, &slot, 1, sizeof slot));
    }
}

struct slot slots_find(struct code *code, uint64_t address)
{
    if (!code->are_slots_read) {
        code->are_slots_read = true;
        read_relocations(code, DT_RELA, DT_RELASZ);
        read_relocations(code, DT_JMPREL, DT_PLTRELSZ);
    }
    const struct slot *slot = map_get(&code->slots, address);
    return slot ? *slot : (struct slot){0};
}

uint64_t slots_address_behind(struct code *code, uint64_t address)
{
    struct instruction jump;
    bool is_valid = code_decode(code, address, &jump);
    if (is_valid && jump.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        is_valid = code_decode(code, instruction_end(&jump), &jump);
    return is_valid && jump.flow == FLOW_INDIRECT_JUMP && jump.field_size ? jump.target : 0;
}

struct slot slots_find_behind(struct code *code, uint64_t address)
{
    uint64_t slot = slots_address_behind(code, address);
    return slot ? slots_find(code, slot) : (struct slot){0};
}

bool slots_is_stub(struct code *code, uint64_t address)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && !chunk->function && slots_address_behind(code, address);
}

const struct function *slots_find_callee(struct code *code, const struct instruction *branch,
                                         const char **name)
{
    struct slot slot = {.address = branch->field_size ? branch->target : 0};
    if (!instruction_is_direct(branch))
        slot = slots_find(code, slot.address);
    else if (slots_is_stub(code, branch->target))
        slot = slots_find_behind(code, branch->target);
    const struct chunk *chunk = code_chunk_at(code, slot.address);
    const struct function *callee =
        chunk && chunk->address == slot.address ? chunk->function : NULL;
    *name = callee && callee->symbol_count ? callee->symbols[0]->name : slot.name;
    return callee;
}
