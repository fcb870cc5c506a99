#include "arch/x86_64/common_forms.h"

#include <stdatomic.h>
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

enum group { ARITHMETIC = 1, SHIFT, UNARY, STORE, INDIRECT, LONG_NOP, GROUP_LIMIT = 8 };

enum { ESCAPED = 256 }; // added to the opcode that follows the escape byte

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

static const struct form forms[2 * ESCAPED] = {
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

    [ESCAPED + OPCODE_SYSCALL] = TRANSFER(SYSCALL, 0, 0, FLOW_SYSCALL),
    [ESCAPED + 0x10 ... ESCAPED + 0x11] = FORM(MOVUPS, MODRM | NO_PREFIX, 0),
    [ESCAPED + 0x1f] = GROUP_OF(LONG_NOP, 0),
    [ESCAPED + 0x28 ... ESCAPED + 0x29] = FORM(MOVAPS, MODRM | NO_PREFIX, 0),
    [ESCAPED + 0x40] = CONDITIONS(MOVE_IF),
    [ESCAPED + OPCODE_JCC_NEAR] = CONDITIONS(NEAR_BRANCH),
    [ESCAPED + 0x90] = CONDITIONS(SET_IF),
    [ESCAPED + 0xaf] = FORM(IMUL, MODRM, 0),
    [ESCAPED + 0xb6 ... ESCAPED + 0xb7] = FORM(MOVZX, MODRM, 0),
    [ESCAPED + 0xbe ... ESCAPED + 0xbf] = FORM(MOVSX, MODRM, 0),
};

// A member has its group's immediate if its own size is not 0.
#define WITH(name) FORM(name, MODRM, 1)
#define WITHOUT(name) FORM(name, MODRM, 0)

static const struct form groups[GROUP_LIMIT][8] = {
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
    MAX_PREFIXES = 3, // with REX, two bytes of opcode, ModRM and SIB, they fill a word
};

// What the first bytes of an instruction tell.
struct head {
    struct form form;
    unsigned rex, modrm, sib;
    unsigned opcode_end, immediate_size, size;
    bool is_known, is_rip_based;
};

static inline bool is_prefix(uint8_t byte)
{
    return (byte == PREFIX_CS) | ((byte | 2) == PREFIX_OPERAND_SIZE);
}

// Of a ModRM byte, with the SIB byte and the displacement that it calls for.
static inline unsigned operand_size(unsigned modrm, unsigned sib)
{
    unsigned mode = modrm >> 6;
    unsigned has_sib = (mode != 3) & ((modrm & MODRM_RM_MASK) == MODRM_SIB);
    unsigned lacks_base = !mode & (((has_sib ? sib : modrm) & MODRM_RM_MASK) == MODRM_RIP);
    return 1 + has_sib + (mode == 1) + 4 * ((mode == 2) | lacks_base);
}

// The forms follow one another at random, so this computes where it could branch.
static inline __attribute__((always_inline)) struct head read_head(uint64_t word)
{
    struct head head = {0};
    unsigned forbidden = 0;
    bool is_narrow = false;
    for (; is_prefix((uint8_t)word) && head.opcode_end < MAX_PREFIXES; word >>= 8) {
        is_narrow |= (uint8_t)word == PREFIX_OPERAND_SIZE;
        forbidden = NO_PREFIX;
        head.opcode_end++;
    }
    unsigned has_rex = (word & 0xf0) == REX;
    head.rex = (uint8_t)word & -has_rex;
    word >>= 8 * has_rex;
    unsigned is_escaped = (uint8_t)word == OPCODE_ESCAPE;
    word >>= 8 * is_escaped;
    head.opcode_end += has_rex + is_escaped + 1;
    head.modrm = (uint8_t)(word >> 8);
    head.sib = (uint8_t)(word >> 16);

    const struct form *form = &forms[is_escaped * ESCAPED + (uint8_t)word];
    unsigned member = (head.modrm & MODRM_REG_MASK) >> 3;
    const struct form *choices[] = {form, &groups[form->mnemonic % GROUP_LIMIT][member]};
    head.form = *choices[!!(form->traits & GROUP)];
    head.immediate_size = form->immediate_size & -(unsigned)!!head.form.immediate_size;
    unsigned is_wide = !!(head.rex & REX_W);
    head.immediate_size <<= is_wide & !!(form->traits & WIDENS);
    if (is_narrow && !is_wide && head.immediate_size == 4)
        head.immediate_size = 2;

    unsigned has_modrm = form->traits & MODRM;
    head.size =
        head.opcode_end + (operand_size(head.modrm, head.sib) & -has_modrm) + head.immediate_size;
    head.is_rip_based = has_modrm & ((head.modrm & ~(unsigned)MODRM_REG_MASK) == MODRM_RIP);
    forbidden |= has_rex * NO_REX | (unsigned)(head.modrm >= MODRM_REGISTER) * MEMORY_ONLY;
    head.is_known = !!head.form.mnemonic & !(head.form.traits & forbidden) &
                    (head.size <= ZYDIS_MAX_INSTRUCTION_LENGTH);
    return head;
}

static inline uint64_t read_word(const uint8_t *bytes, size_t size)
{
    uint64_t word = 0;
    if (size >= sizeof word)
        memcpy(&word, bytes, sizeof word);
    else
        while (size--)
            word = word << 8 | bytes[size];
    return word;
}

static size_t plain_size_of(uint64_t word)
{
    struct head head = read_head(word);
    bool is_plain = head.is_known & (head.form.flow == FLOW_ON) & !head.is_rip_based &
                    (head.form.mnemonic != ZYDIS_MNEMONIC_NOP);
    return is_plain ? head.size : 0;
}

// After any REX prefix, two bytes mostly settle the size. What they say is worked out when they are
// first met; two threads that do so store the same.
enum { PAIR_SIZE_MASK = 0x0f, PAIR_WIDENS = 0x10, PAIR_SETTLES = 0x20, PAIR_IS_MET = 0x40 };
static _Atomic uint8_t pairs[UINT16_MAX + 1];

static __attribute__((noinline)) size_t meet_pair(uint64_t word, uint16_t pair)
{
    if (atomic_load_explicit(&pairs[pair], memory_order_relaxed))
        return plain_size_of(word);
    uint8_t opcode = (uint8_t)pair;
    bool is_first = is_prefix(opcode) || (opcode & 0xf0) == REX || opcode == OPCODE_ESCAPE;
    bool needs_sib = forms[opcode].traits & MODRM && (pair >> 8 & ~MODRM_REG_MASK) == MODRM_SIB;
    size_t finding = PAIR_IS_MET | plain_size_of(pair);
    finding |= is_first || needs_sib ? 0 : PAIR_SETTLES;
    finding |= forms[opcode].traits & WIDENS ? PAIR_WIDENS : 0;
    atomic_store_explicit(&pairs[pair], (uint8_t)finding, memory_order_relaxed);
    return plain_size_of(word);
}

size_t common_forms_plain_size(const uint8_t *bytes, size_t size)
{
    uint64_t word = read_word(bytes, size);
    unsigned has_rex = (word & 0xf0) == REX;
    uint16_t pair = (uint16_t)(word >> 8 * has_rex);
    unsigned finding = atomic_load_explicit(&pairs[pair], memory_order_relaxed);
    size_t found = finding & PAIR_SIZE_MASK;
    if (!(finding & PAIR_SETTLES))
        found = meet_pair(word, pair);
    else if (found)
        found += has_rex + 4 * (has_rex & !!(word & REX_W) & !!(finding & PAIR_WIDENS));
    return found <= size ? found : 0;
}

// A direct transfer has only an opcode and a distance. Whoever follows code decodes mostly these.
static inline bool decode_direct(const uint8_t *bytes, size_t size, uint64_t address,
                                 struct instruction *instruction)
{
    if (size < SHORT_JUMP_SIZE)
        return false;
    unsigned is_escaped = bytes[0] == OPCODE_ESCAPE;
    struct form form = forms[is_escaped * ESCAPED + bytes[is_escaped]];
    unsigned field_offset = is_escaped + 1, length = field_offset + form.immediate_size;
    if (!(form.traits & RELATIVE) || length > size)
        return false;
    const uint8_t *field = bytes + field_offset;
    *instruction = (struct instruction){
        .address = address,
        .target = address + length +
                  (form.immediate_size == 1 ? read_short_distance(field) : read_distance(field)),
        .bytes = bytes,
        .mnemonic = form.mnemonic,
        .flow = form.flow,
        .size = (uint8_t)length,
        .field_offset = (uint8_t)field_offset,
        .field_size = form.immediate_size,
        .is_movable = true};
    return true;
}

bool common_forms_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction)
{
    if (decode_direct(bytes, size, address, instruction))
        return true;
    struct head head = read_head(read_word(bytes, size));
    if (!head.is_known || head.size > size)
        return false;
    unsigned has_modrm = head.form.traits & MODRM;
    *instruction = (struct instruction){
        .address = address,
        .bytes = bytes,
        .mnemonic = head.form.mnemonic,
        .flow = head.form.flow,
        .size = (uint8_t)head.size,
        .modrm_offset = (uint8_t)(head.opcode_end & -has_modrm),
        .is_stack_based = has_modrm & (head.modrm < MODRM_REGISTER) &
                          ((head.modrm & MODRM_RM_MASK) == MODRM_SIB) &
                          ((head.sib & MODRM_RM_MASK) == MODRM_SIB) & !(head.rex & REX_B),
        .is_movable = true};
    if (head.is_rip_based) {
        instruction->field_offset = (uint8_t)(head.opcode_end + 1);
        instruction->field_size = sizeof(int32_t);
        instruction->target = address + head.size + read_distance(bytes + head.opcode_end + 1);
    }
    return true;
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction)
{
    return common_forms_decode(bytes, size, address, instruction) ||
           instruction_decode_any(bytes, size, address, instruction);
}
