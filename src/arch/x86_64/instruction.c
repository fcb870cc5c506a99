#include "arch/x86_64/instruction.h"

#include "arch/x86_64/dwarf_registers.h"

#include <string.h>

static ZydisDecoder make_decoder(bool is_minimal)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, is_minimal);
    return decoder;
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
    bool is_direct = info->raw.imm[0].is_relative;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRETQ:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
        return FLOW_SYSCALL;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return is_direct ? FLOW_BRANCH : FLOW_ON;
    }
}

// A moved call pushes first and reads its operand second, so the push must not affect the operand.
static bool is_movable_call(const ZydisDecodedInstruction *info, bool is_stack_based)
{
    enum { NEAR_CALL = 2, REGISTER_OPERAND = 3 };
    bool is_rsp = info->raw.modrm.mod == REGISTER_OPERAND && info->raw.modrm.rm == MODRM_SIB &&
                  !info->raw.rex.B;
    int64_t offset = info->raw.disp.value;
    return info->raw.modrm.reg == NEAR_CALL && !is_rsp &&
           !(is_stack_based &&
             (offset < 0 || offset > INT32_MAX - 8 || info->raw.prefix_count > 4));
}

static void read_modrm(const ZydisDecodedInstruction *info, struct instruction *instruction)
{
    instruction->modrm_offset = info->raw.modrm.offset;
    instruction->is_stack_based = info->attributes & ZYDIS_ATTRIB_HAS_SIB &&
                                  info->raw.sib.base == MODRM_SIB && !info->raw.rex.B;
    if (info->raw.modrm.mod == 0 && info->raw.modrm.rm == MODRM_RIP && info->raw.disp.size) {
        instruction->field_offset = info->raw.disp.offset;
        instruction->field_size = sizeof(int32_t);
        instruction->target = instruction_end(instruction) + (uint64_t)info->raw.disp.value;
        instruction->is_movable = info->address_width == 64;
    }
    if (instruction->flow == FLOW_INDIRECT_CALL)
        instruction->is_movable &= is_movable_call(info, instruction->is_stack_based);
}

bool instruction_decode_any(const uint8_t *bytes, size_t size, uint64_t address,
                            struct instruction *instruction)
{
    ZydisDecoder decoder = make_decoder(true);
    ZydisDecodedInstruction info;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &info)))
        return false;
    *instruction = (struct instruction){.address = address,
                                        .bytes = bytes,
                                        .mnemonic = info.mnemonic,
                                        .flow = flow_of(&info),
                                        .size = info.length,
                                        .is_movable = true};
    if (info.raw.imm[0].is_relative) {
        instruction->field_offset = info.raw.imm[0].offset;
        instruction->field_size = info.raw.imm[0].size / 8;
        instruction->target = instruction_end(instruction) + info.raw.imm[0].value.u;
        instruction->is_movable = instruction->field_size != sizeof(int16_t) &&
                                  info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    } else if (info.attributes & ZYDIS_ATTRIB_HAS_MODRM) {
        read_modrm(&info, instruction);
    }
    return true;
}

void instruction_expand(const struct instruction *instruction, struct full_instruction *full)
{
    ZydisDecoder decoder = make_decoder(false);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction->bytes, instruction->size,
                                             &full->info, full->operands)))
        *full = (struct full_instruction){0};
}

int instruction_condition(const struct instruction *instruction)
{
    if (instruction->flow != FLOW_BRANCH)
        return -1;
    int opcode = instruction->bytes[instruction->field_offset - 1];
    int first = instruction->field_size == 1 ? OPCODE_JCC_SHORT : OPCODE_JCC_NEAR;
    return (opcode & ~CONDITION_MASK) == first ? opcode & CONDITION_MASK : -1;
}

// Whether three bits of an encoding could stand for RSP or RBP.
static bool is_frame_number(unsigned bits)
{
    return (bits & 6) == 4;
}

bool instruction_may_use_frame(const struct instruction *instruction)
{
    enum {
        FIRST_BIT_OPCODE = 0xf2,
        LAST_BIT_OPCODE = 0xf7,
        OPCODE_XOP = 0x8f,
        OPCODE_MOV_CONTROL = 0x20
    };
    enum flow flow = instruction->flow;
    if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
        return false;
    if (flow != FLOW_ON || !instruction->modrm_offset ||
        instruction->mnemonic == ZYDIS_MNEMONIC_PUSH)
        return true;
    // The bit operations of VEX and XOP name a third register in their prefix. POP shares its
    // opcode with XOP's prefix, and the system instructions use ModRM in ways of their own.
    const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;
    bool is_system = instruction->modrm_offset > 1 && modrm[-2] == OPCODE_ESCAPE &&
                     (modrm[-1] <= 1 || (modrm[-1] & ~3) == OPCODE_MOV_CONTROL);
    if (is_system || (modrm[-1] >= FIRST_BIT_OPCODE && modrm[-1] <= LAST_BIT_OPCODE) ||
        memchr(instruction->bytes, OPCODE_XOP, instruction->modrm_offset))
        return true;
    if (is_frame_number(*modrm >> 3))
        return true;
    if (instruction->field_size)
        return false;
    if (*modrm >= MODRM_REGISTER || (*modrm & MODRM_RM_MASK) != MODRM_SIB)
        return is_frame_number(*modrm);
    return is_frame_number(modrm[1]) || (modrm[1] & MODRM_REG_MASK) == MODRM_REG_RBP;
}

ZydisRegister register_widen(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

int register_dwarf_number(ZydisRegister part)
{
    enum { VECTOR_REGISTERS = 16 };
    static const uint8_t first_eight[] = {DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
                                          DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI};
    if (part == ZYDIS_REGISTER_NONE || part == ZYDIS_REGISTER_RFLAGS)
        return -1;
    if (part >= ZYDIS_REGISTER_ST0 && part <= ZYDIS_REGISTER_ST1)
        return DWARF_ST0 + ((int)part - ZYDIS_REGISTER_ST0);
    bool is_whole = part >= ZYDIS_REGISTER_RAX && part <= ZYDIS_REGISTER_R15;
    ZydisRegister whole = is_whole ? part : register_widen(part);
    int general = (int)whole - ZYDIS_REGISTER_RAX, vector = (int)whole - ZYDIS_REGISTER_ZMM0;
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        return general < (int)sizeof first_eight ? first_eight[general] : general;
    return vector >= 0 && vector < VECTOR_REGISTERS ? DWARF_XMM0 + vector : -1;
}

uint64_t register_dwarf_bit(ZydisRegister part)
{
    int number = register_dwarf_number(part);
    return number < 0 ? 0 : 1ULL << number;
}

bool instruction_clears(const struct full_instruction *full)
{
    const ZydisDecodedOperand *end = full->operands + full->info.operand_count_visible;
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD:
        return end[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               end[-2].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               end[-1].reg.value == end[-2].reg.value;
    default:
        return false;
    }
}

bool operand_is_register(const ZydisDecodedOperand *operand, ZydisRegister whole)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           register_widen(operand->reg.value) == whole;
}

bool instruction_writes(const struct full_instruction *full, ZydisRegister whole)
{
    for (size_t i = 0; i < full->info.operand_count; i++)
        if (full->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            operand_is_register(&full->operands[i], whole))
            return true;
    return false;
}
