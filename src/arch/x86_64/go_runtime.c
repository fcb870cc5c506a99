#include "arch/go_runtime.h"

#include "arch/x86_64/go_listing.h"
#include "image/go_types.h"

enum { MAX_TYPES_TRIED = 8 };

static struct go_listing list_function(const struct go_table *table, const char *name)
{
    return go_listing_find(table, name, &(uint64_t){0});
}

// `setup` must give `base` the offset, as a constant or from a slot that the loader fills.
static void read_offset(const struct instruction *setup, ZydisRegister base,
                        struct go_runtime *runtime)
{
    if (setup->mnemonic != ZYDIS_MNEMONIC_MOV)
        return;
    struct full_instruction full;
    instruction_expand(setup, &full);
    const ZydisDecodedOperand *source = &full.operands[1];
    if (full.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER || full.operands[0].reg.value != base)
        return;
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        source->imm.value.s == (int32_t)source->imm.value.s)
        runtime->g_offset = (int32_t)source->imm.value.s;
    else if (setup->field_size)
        runtime->g_offset_slot = setup->target;
}

// morestack is assembly code, and the first thing that it reads through FS is the current `g`.
static void find_current_g(const struct go_table *table, struct go_runtime *runtime)
{
    struct go_listing listing = list_function(table, "runtime.morestack");
    for (struct instruction previous = {0}, load; go_listing_next(&listing, &load);
         previous = load) {
        struct full_instruction full;
        instruction_expand(&load, &full);
        const ZydisDecodedOperand *source = &full.operands[1];
        if (load.mnemonic != ZYDIS_MNEMONIC_MOV || source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            source->mem.segment != ZYDIS_REGISTER_FS)
            continue;
        if (source->mem.index != ZYDIS_REGISTER_NONE)
            return;
        if (source->mem.base == ZYDIS_REGISTER_NONE)
            runtime->g_offset = (int32_t)source->mem.disp.value;
        else if (!source->mem.disp.value)
            read_offset(&previous, source->mem.base, runtime);
        return;
    }
}

// malg allocates each `g`, for which it takes the address of that type's description.
static void find_id(const struct go_table *table, struct go_runtime *runtime)
{
    struct go_listing listing = list_function(table, "runtime.malg");
    struct instruction instruction;
    uint32_t offset = 0;
    for (int tried = 0;
         !offset && tried < MAX_TYPES_TRIED && go_listing_next(&listing, &instruction);)
        if (instruction.mnemonic == ZYDIS_MNEMONIC_LEA && instruction.field_size) {
            offset = go_types_find_goid(table->image, instruction.target);
            runtime->g_type = offset ? instruction.target : 0;
            tried++;
        }
    runtime->id_offset = offset;
}

bool go_runtime_find(struct image *image, struct go_runtime *runtime)
{
    *runtime = (struct go_runtime){0};
    if (!image_facts(image)->is_go)
        return false;
    struct go_table table = go_table_open(image);
    find_current_g(&table, runtime);
    // Thread-local variables lie below the thread pointer.
    if (runtime->g_offset >= 0 && !runtime->g_offset_slot) {
        runtime->g_offset = 0;
        return false;
    }
    find_id(&table, runtime);
    return true;
}
