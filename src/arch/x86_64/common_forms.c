#include "arch/x86_64/common_forms.h"

#include <string.h>

enum trait {
    MODRM = 1 << 0,
    GROUP = 1 << 1,       // the ModRM byte chooses a row of `groups`
    MEMORY_ONLY = 1 << 2, // it has no form with a register
    NO_PREFIX = 1 << 3,   // a legacy prefix may make it something else
    NO_REX = 1 << 4,      // and so may a REX prefix
    RELATIVE = 1 << 5,    // its immediate is a distance
    WIDENS = 1 << 6,      // REX.W gives it an immediate of eight bytes
};

struct form {
    uint16_t mnemonic; // 0 for one that is left to Zydis; with GROUP, an enum group
    uint8_t traits;
    uint8_t immediate_size : 4; // 4 stands for 2 after an operand-size prefix
    uint8_t flow : 4;
};

enum group { ARITHMETIC = 1, SHIFT, UNARY, STORE, INDIRECT, LONG_NOP, GROUP_COUNT };

// clang-format off
#define FORM(name, traits, size) {ZYDIS_MNEMONIC_##name, traits, size, FLOW_ON}
#define TRANSFER(name, traits, size, flow) \
    {ZYDIS_MNEMONIC_##name, (traits) | NO_PREFIX | NO_REX, size, flow}
#define GROUP_OF(group, size) {group, MODRM | GROUP, size, FLOW_ON}

#define ARITHMETIC_ROW(opcode, name) \
    [(opcode) ... (opcode) + 3] = FORM(name, MODRM, 0), FORM(name, 0, 1), FORM(name, 0, 4)

#define CONDITIONS(ROW) \
    ROW(O), ROW(NO), ROW(B), ROW(NB), ROW(Z), ROW(NZ), ROW(BE), ROW(NBE), \
    ROW(S), ROW(NS), ROW(P), ROW(NP), ROW(L), ROW(NL), ROW(LE), ROW(NLE)
#define SHORT_BRANCH(condition) TRANSFER(J##condition, RELATIVE, 1, FLOW_BRANCH)
#define NEAR_BRANCH(condition) TRANSFER(J##condition, RELATIVE, 4, FLOW_BRANCH)
#define MOVE_IF(condition) FORM(CMOV##condition, MODRM, 0)
#define SET_IF(condition) FORM(SET##condition, MODRM, 0)

static const struct form plain_forms[256] = {
    ARITHMETIC_ROW(0x00, ADD), ARITHMETIC_ROW(0x08, OR),
    ARITHMETIC_ROW(0x10, ADC), ARITHMETIC_ROW(0x18, SBB),
    ARITHMETIC_ROW(0x20, AND), ARITHMETIC_ROW(0x28, SUB),
    ARITHMETIC_ROW(0x30, XOR), ARITHMETIC_ROW(0x38, CMP),
    [0x50 ... 0x57] = FORM(PUSH, 0, 0),
    [0x58 ... 0x5f] = FORM(POP, 0, 0),
    [0x63] = FORM(MOVSXD, MODRM, 0),
    [0x68] = FORM(PUSH, NO_PREFIX, 4),
    [0x69] = FORM(IMUL, MODRM, 4),
    [0x6a] = FORM(PUSH, 0, 1),
    [0x6b] = FORM(IMUL, MODRM, 1),
    [OPCODE_JCC_SHORT] = CONDITIONS(SHORT_BRANCH),
    [0x80] = GROUP_OF(ARITHMETIC, 1),
    [0x81] = GROUP_OF(ARITHMETIC, 4),
    [0x83] = GROUP_OF(ARITHMETIC, 1),
    [0x84 ... 0x85] = FORM(TEST, MODRM, 0),
    [0x88 ... 0x8b] = FORM(MOV, MODRM, 0),
    [OPCODE_LEA] = FORM(LEA, MODRM | MEMORY_ONLY, 0),
    [OPCODE_NOP] = FORM(NOP, NO_REX, 0),
    [0xa8] = FORM(TEST, 0, 1),
    [0xa9] = FORM(TEST, 0, 4),
    [0xb0 ... 0xb7] = FORM(MOV, 0, 1),
    [0xb8 ... 0xbf] = FORM(MOV, WIDENS, 4),
    [0xc0 ... 0xc1] = GROUP_OF(SHIFT, 1),
    [0xc3] = TRANSFER(RET, 0, 0, FLOW_RETURN),
    [0xc6] = GROUP_OF(STORE, 1),
    [0xc7] = GROUP_OF(STORE, 4),
    [0xc9] = FORM(LEAVE, 0, 0),
    [OPCODE_INT3] = TRANSFER(INT3, 0, 0, FLOW_TRAP),
    [0xd0 ... 0xd3] = GROUP_OF(SHIFT, 0),
    [OPCODE_CALL] = TRANSFER(CALL, RELATIVE, 4, FLOW_CALL),
    [OPCODE_JMP_NEAR] = TRANSFER(JMP, RELATIVE, 4, FLOW_JUMP),
    [OPCODE_JMP_SHORT] = TRANSFER(JMP, RELATIVE, 1, FLOW_JUMP),
    [0xf6] = GROUP_OF(UNARY, 1),
    [0xf7] = GROUP_OF(UNARY, 4),
    [OPCODE_INDIRECT] = GROUP_OF(INDIRECT, 0),
};

static const struct form escaped_forms[256] = {
    [OPCODE_SYSCALL] = TRANSFER(SYSCALL, 0, 0, FLOW_SYSCALL),
    [0x10 ... 0x11] = FORM(MOVUPS, MODRM | NO_PREFIX, 0),
    [0x1f] = GROUP_OF(LONG_NOP, 0),
    [0x28 ... 0x29] = FORM(MOVAPS, MODRM | NO_PREFIX, 0),
    [0x40] = CONDITIONS(MOVE_IF),
    [OPCODE_JCC_NEAR] = CONDITIONS(NEAR_BRANCH),
    [0x90] = CONDITIONS(SET_IF),
    [0xaf] = FORM(IMUL, MODRM, 0),
    [0xb6 ... 0xb7] = FORM(MOVZX, MODRM, 0),
    [0xbe ... 0xbf] = FORM(MOVSX, MODRM, 0),
};

// A member has its group's immediate if its own size is not 0.
#define WITH(name) FORM(name, MODRM, 1)
#define WITHOUT(name) FORM(name, MODRM, 0)

static const struct form groups[GROUP_COUNT][8] = {
    [ARITHMETIC] = {WITH(ADD), WITH(OR), WITH(ADC), WITH(SBB),
                    WITH(AND), WITH(SUB), WITH(XOR), WITH(CMP)},
    [SHIFT] = {WITH(ROL), WITH(ROR), [4] = WITH(SHL), WITH(SHR), [7] = WITH(SAR)},
    [UNARY] = {WITH(TEST), [2] = WITHOUT(NOT), WITHOUT(NEG),
               WITHOUT(MUL), WITHOUT(IMUL), WITHOUT(DIV), WITHOUT(IDIV)},
    [STORE] = {WITH(MOV)},
    [INDIRECT] = {WITHOUT(INC), WITHOUT(DEC),
                  [4] = {ZYDIS_MNEMONIC_JMP, MODRM | NO_PREFIX, 0, FLOW_INDIRECT_JUMP},
                  [6] = WITHOUT(PUSH)},
    [LONG_NOP] = {WITHOUT(NOP)},
};
// clang-format on

enum {
    PREFIX_CS = 0x2e,
    PREFIX_FS = 0x64,
    PREFIX_OPERAND_SIZE = 0x66,
    MODRM_MODE_MASK = 0xc0,
    MODRM_REGISTER = 0xc0,
    MAX_PREFIXES = 3,
    // The prefixes, REX, an opcode of two bytes, ModRM and SIB: what tells the size.
    MAX_HEAD_SIZE = MAX_PREFIXES + 5,
};

// Of a ModRM byte, with the SIB byte and the displacement that it calls for.
static inline unsigned operand_size(const uint8_t *modrm)
{
    static const uint8_t displacement_sizes[] = {0, 1, 4, 0};
    unsigned mode = *modrm >> 6;
    unsigned has_sib = (mode != 3) & ((*modrm & MODRM_RM_MASK) == MODRM_SIB);
    unsigned lacks_base = !mode & ((modrm[has_sib] & MODRM_RM_MASK) == MODRM_RIP);
    return 1 + has_sib + displacement_sizes[mode] + 4 * lacks_base;
}

bool common_forms_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction)
{
    uint8_t padded[MAX_HEAD_SIZE] = {0};
    const uint8_t *head = size < sizeof padded ? memcpy(padded, bytes, size) : bytes;
    unsigned at = 0, forbidden = 0;
    bool is_narrow = false;
    for (; at < MAX_PREFIXES &&
           (head[at] == PREFIX_OPERAND_SIZE || head[at] == PREFIX_CS || head[at] == PREFIX_FS);
         at++) {
        is_narrow |= head[at] == PREFIX_OPERAND_SIZE;
        forbidden = NO_PREFIX;
    }
    unsigned has_rex = (head[at] & ~CONDITION_MASK) == REX, rex = head[at] * has_rex;
    at += has_rex;
    forbidden |= has_rex * NO_REX;
    unsigned is_escaped = head[at] == OPCODE_ESCAPE;
    at += is_escaped;
    struct form form = (is_escaped ? escaped_forms : plain_forms)[head[at++]];

    const uint8_t *modrm = head + at;
    unsigned immediate_size = form.immediate_size;
    if (form.traits & GROUP) {
        form = groups[form.mnemonic][(*modrm & MODRM_REG_MASK) >> 3];
        immediate_size *= form.immediate_size;
    }
    if ((is_narrow || form.traits & WIDENS) && immediate_size == 4)
        immediate_size = !(rex & REX_W) ? 4U >> is_narrow : form.traits & WIDENS ? 8 : 4;
    unsigned is_register = (*modrm & MODRM_MODE_MASK) == MODRM_REGISTER;
    unsigned has_modrm = form.traits & MODRM;
    unsigned length = at + has_modrm * operand_size(modrm) + immediate_size;
    if (!form.mnemonic || form.traits & (forbidden | is_register * MEMORY_ONLY) || length > size ||
        length > ZYDIS_MAX_INSTRUCTION_LENGTH)
        return false;

    *instruction = (struct instruction){
        .address = address,
        .bytes = bytes,
        .mnemonic = form.mnemonic,
        .flow = form.flow,
        .size = (uint8_t)length,
        .modrm_offset = (uint8_t)(has_modrm * at),
        .is_stack_based = has_modrm & !is_register & ((modrm[0] & MODRM_RM_MASK) == MODRM_SIB) &
                          ((modrm[1] & MODRM_RM_MASK) == MODRM_SIB) & !(rex & REX_B),
        .is_movable = true};
    bool is_rip_based = has_modrm & ((*modrm & ~MODRM_REG_MASK) == MODRM_RIP);
    if (is_rip_based | !!(form.traits & RELATIVE)) {
        const uint8_t *field = bytes + at + has_modrm;
        instruction->field_offset = (uint8_t)(field - bytes);
        instruction->field_size = (uint8_t)(is_rip_based ? sizeof(int32_t) : immediate_size);
        instruction->target =
            address + length +
            (instruction->field_size == 1 ? read_short_distance(field) : read_distance(field));
    }
    return true;
}
