#include "arch/x86_64/assembler.h"

#include <string.h>

void assembler_fini(struct assembler *a)
{
    strbuf_fini(&a->code);
    vec_fini(&a->label_offsets);
    vec_fini(&a->uses);
    vec_fini(&a->addresses);
    error_free(take(a->error));
}

struct error *assembler_finish(struct assembler *a)
{
    if (a->error)
        return take(a->error);
    vec_each (use, &a->uses) {
        int32_t distance = (int32_t)(a->label_offsets.items[use->number] - use->end);
        memcpy(a->code.bytes + use->end - sizeof distance, &distance, sizeof distance);
    }
    a->uses.count = a->label_offsets.count = 0;
    return NULL;
}

void assembler_copy(const struct assembler *a, uint64_t remote_addr, uint8_t *bytes)
{
    memcpy(bytes, strbuf_text(&a->code), a->code.length);
    vec_each (offset, &a->addresses) {
        int32_t distance;
        memcpy(&distance, bytes + *offset, sizeof distance);
        uint64_t address = remote_addr + *offset + sizeof distance + (uint64_t)distance;
        memcpy(bytes + *offset, &address, sizeof address);
    }
}

void assembler_emit(struct assembler *a, ZydisInstructionAttributes prefixes,
                    ZydisMnemonic mnemonic, const struct operand *operands, size_t count)
{
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
        .prefixes = prefixes,
        .operand_count = (ZyanU8)count,
    };
    uint32_t label_number = 0;
    for (size_t i = 0; i < count; i++) {
        request.operands[i] = operands[i].encoded;
        if (!operands[i].label_number)
            continue;
        label_number = operands[i].label_number;
        if (operands[i].encoded.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            request.branch_type = ZYDIS_BRANCH_TYPE_NEAR;
            request.branch_width = ZYDIS_BRANCH_WIDTH_32;
        }
    }

    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize length = sizeof bytes;
    if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(&request, bytes, &length))) {
        if (!a->error)
            a->error =
                error_new("cannot encode a %s instruction", ZydisMnemonicGetString(mnemonic));
        return;
    }
    assembler_data(a, bytes, length);
    if (label_number)
        vec_push(&a->uses, (struct label_use){(uint32_t)a->code.length, label_number - 1});
}

void assembler_data(struct assembler *a, const void *bytes, size_t size)
{
    strbuf_add_bytes(&a->code, bytes, size);
}

void assembler_address(struct assembler *a, struct label label)
{
    uint32_t offset = (uint32_t)a->code.length;
    vec_push(&a->addresses, offset);
    vec_push(&a->uses, (struct label_use){offset + (uint32_t)sizeof(int32_t), label.number});
    assembler_data(a, &(uint64_t){0}, sizeof(uint64_t));
}

void assembler_align(struct assembler *a, size_t alignment)
{
    size_t size = -a->code.length % alignment;
    ZydisEncoderNopFill(strbuf_extend(&a->code, size), size);
}

struct label new_label(struct assembler *a)
{
    vec_push(&a->label_offsets, 0);
    return (struct label){(uint32_t)a->label_offsets.count - 1};
}

void bind_label(struct assembler *a, struct label label)
{
    a->label_offsets.items[label.number] = a->code.length;
}
