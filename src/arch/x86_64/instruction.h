// One decoded instruction, reduced to what moving it and following its branches needs.
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

enum flow {
    FLOW_ON,     // to the next instruction
    FLOW_JUMP,   // to `target`
    FLOW_BRANCH, // to either
    FLOW_CALL,   // of `target`
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRAP, // raises a signal
};

struct instruction {
    uint64_t address;
    uint64_t target; // what its relative field points to
    const uint8_t *bytes;
    ZydisMnemonic mnemonic;
    enum flow flow;
    uint8_t size;
    uint8_t field_offset,
        field_size;       // its branch distance or RIP-relative offset; 0 if it has none
    uint8_t modrm_offset; // 0 if it has none
    bool is_stack_based;  // its memory operand has RSP as the base
    bool is_movable;
};

// The same with all its operands, which takes far longer.
struct full_instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// `bytes` must outlive the result. Returns false if they hold no valid instruction.
bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction);
// The same by Zydis alone, without the short cut of common_forms.h.
bool instruction_decode_any(const uint8_t *bytes, size_t size, uint64_t address,
                            struct instruction *instruction);
void instruction_expand(const struct instruction *instruction, struct full_instruction *full);

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->size;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

// Whether it passes control to `target`.
static inline bool instruction_is_direct(const struct instruction *instruction)
{
    enum flow flow = instruction->flow;
    return flow == FLOW_JUMP || flow == FLOW_BRANCH || flow == FLOW_CALL;
}

// Whether the next instruction can run after it with no signal in between.
static inline bool instruction_continues(const struct instruction *instruction)
{
    enum flow flow = instruction->flow;
    return flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP && flow != FLOW_RETURN &&
           flow != FLOW_TRAP;
}

// The condition of a Jcc, as in its opcode, or -1.
int instruction_condition(const struct instruction *instruction);
// False only if it surely neither names nor changes RSP or RBP. This takes no instruction_expand().
bool instruction_may_use_frame(const struct instruction *instruction);
// Whether it is of a kind that assemblers and linkers fill gaps with.
static inline bool instruction_is_filler(const struct instruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
           instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
}

// The 64-bit register that `part` belongs to.
ZydisRegister register_widen(ZydisRegister part);
// Of that whole register; -1 unless it is a general one, one of the first 16 vectors, ST0 or ST1.
int register_dwarf_number(ZydisRegister part);
// The same as a set.
uint64_t register_dwarf_bit(ZydisRegister part);
// Whether it sets a register to 0 by taking it from itself.
bool instruction_clears(const struct full_instruction *full);
bool operand_is_register(const ZydisDecodedOperand *operand, ZydisRegister whole);
// Whether it changes any part of a 64-bit register.
bool instruction_writes(const struct full_instruction *full, ZydisRegister whole);

// The few encodings that are searched for or written as bytes.
enum {
    OPCODE_ESCAPE = 0x0f,
    OPCODE_SYSCALL = 0x05,  // after the escape
    OPCODE_JCC_NEAR = 0x80, // after the escape, plus the condition
    OPCODE_JCC_SHORT = 0x70,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_NOP = 0x90,
    OPCODE_INT3 = 0xcc,
    OPCODE_LOOPNE = 0xe0, // then LOOPE, LOOP and JRCXZ
    OPCODE_CALL = 0xe8,
    OPCODE_JMP_NEAR = 0xe9,
    OPCODE_JMP_SHORT = 0xeb,
    OPCODE_INDIRECT = 0xff, // the ModRM byte says whether it calls, jumps or pushes
    CONDITION_MASK = 0x0f,

    MODRM_REG_MASK = 0x38,
    MODRM_REG_RSP = 4 << 3,
    MODRM_REG_RBP = 5 << 3,
    MODRM_REG_JMP = 4 << 3,
    MODRM_REG_PUSH = 6 << 3,
    MODRM_RM_MASK = 0x07,
    MODRM_SIB = 0x04,
    MODRM_RIP = 0x05,
    MODRM_DISP8 = 0x40,
    MODRM_DISP32 = 0x80,
    MODRM_REGISTER = 0xc0,
    MODRM_RBP = 0x05, // with an offset
    SIB_RSP = 0x24,

    REX = 0x40,
    REX_W = 8,
    REX_R = 4,
    REX_X = 2,
    REX_B = 1,

    NEAR_JUMP_SIZE = 5,
    SHORT_JUMP_SIZE = 2,
};

static inline bool opcode_is_short_branch(uint8_t opcode)
{
    return (opcode & ~CONDITION_MASK) == OPCODE_JCC_SHORT || opcode == OPCODE_JMP_SHORT ||
           (opcode & ~3) == OPCODE_LOOPNE;
}

// The signed 32-bit number at `bytes`, ready to be added to an address.
static inline uint64_t read_distance(const uint8_t *bytes)
{
    int32_t distance;
    __builtin_memcpy(&distance, bytes, sizeof distance);
    return (uint64_t)(int64_t)distance;
}

static inline uint64_t read_short_distance(const uint8_t *bytes)
{
    return (uint64_t)(int64_t)(int8_t)*bytes;
}
