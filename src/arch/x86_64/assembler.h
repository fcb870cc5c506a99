// Writes x86-64 code as a listing, through Zydis's encoder. The code can be placed anywhere. The
// first error is kept for assembler_finish(), so no checks interrupt a listing.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

#include <Zydis/Zydis.h>

struct label {
    uint32_t number;
};

struct operand {
    ZydisEncoderOperand encoded;
    uint32_t label_number; // plus one, if the operand refers to a label
};

struct label_use {
    uint32_t end, number; // the distance to the label is the instruction's last four bytes
};

// A zeroed assembler is ready.
struct assembler {
    struct strbuf code;
    vec(size_t) label_offsets;
    vec(struct label_use) uses;
    vec(uint32_t) addresses; // where each lies; it holds the label's distance until it is copied
    struct error *error;
};

void assembler_fini(struct assembler *a);
#define scoped_assembler __attribute__((cleanup(assembler_fini))) struct assembler

// Resolves the labels used so far, all of which must be bound. More code may follow.
MUST_USE struct error *assembler_finish(struct assembler *a);

// Copies the finished code, as it is to run at `remote_addr`.
void assembler_copy(const struct assembler *a, uint64_t remote_addr, uint8_t *bytes);

void assembler_emit(struct assembler *a, ZydisInstructionAttributes prefixes,
                    ZydisMnemonic mnemonic, const struct operand *operands, size_t count);
void assembler_data(struct assembler *a, const void *bytes, size_t size);
// Eight bytes for the label's address, which assembler_copy() fills in.
void assembler_address(struct assembler *a, struct label label);
void assembler_align(struct assembler *a, size_t alignment);

struct label new_label(struct assembler *a);
void bind_label(struct assembler *a, struct label label);

#define emit_with(a, prefixes, mnemonic, ...)                                                      \
    assembler_emit(a, prefixes, ZYDIS_MNEMONIC_##mnemonic,                                         \
                   (struct operand[]){{{0}, 0}, __VA_ARGS__} + 1,                                  \
                   sizeof((struct operand[]){{{0}, 0}, __VA_ARGS__}) / sizeof(struct operand) - 1)
#define emit(a, ...) emit_with(a, 0, __VA_ARGS__)
#define LOCK ZYDIS_ATTRIB_HAS_LOCK
#define FROM_FS ZYDIS_ATTRIB_HAS_SEGMENT_FS

static inline struct operand reg(ZydisRegister value)
{
    return (struct operand){.encoded = {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = value}};
}

static inline struct operand imm(int64_t value)
{
    return (struct operand){.encoded = {.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = value}};
}

static inline struct operand sized(uint16_t size, struct operand base, int64_t displacement)
{
    return (struct operand){
        .encoded = {
            .type = ZYDIS_OPERAND_TYPE_MEMORY,
            .mem = {.base = base.encoded.reg.value, .displacement = displacement, .size = size}}};
}

#define byte(base, displacement) sized(1, base, (int64_t)(displacement))
#define word(base, displacement) sized(2, base, (int64_t)(displacement))
#define dword(base, displacement) sized(4, base, (int64_t)(displacement))
#define qword(base, displacement) sized(8, base, (int64_t)(displacement))

static inline struct operand indexed(struct operand memory, struct operand index, uint8_t scale)
{
    memory.encoded.mem.index = index.encoded.reg.value;
    memory.encoded.mem.scale = scale;
    return memory;
}

// The target of a branch.
static inline struct operand to(struct label label)
{
    struct operand operand = imm(0);
    operand.label_number = label.number + 1;
    return operand;
}

// For LEA.
static inline struct operand address_of(struct label label)
{
    struct operand operand = qword(reg(ZYDIS_REGISTER_RIP), 0);
    operand.label_number = label.number + 1;
    return operand;
}

#define al reg(ZYDIS_REGISTER_AL)
#define ax reg(ZYDIS_REGISTER_AX)
#define cl reg(ZYDIS_REGISTER_CL)
#define dl reg(ZYDIS_REGISTER_DL)
#define dx reg(ZYDIS_REGISTER_DX)
#define eax reg(ZYDIS_REGISTER_EAX)
#define ecx reg(ZYDIS_REGISTER_ECX)
#define edx reg(ZYDIS_REGISTER_EDX)
#define esp reg(ZYDIS_REGISTER_ESP)
#define r10d reg(ZYDIS_REGISTER_R10D)
#define rax reg(ZYDIS_REGISTER_RAX)
#define rcx reg(ZYDIS_REGISTER_RCX)
#define rdx reg(ZYDIS_REGISTER_RDX)
#define rsi reg(ZYDIS_REGISTER_RSI)
#define rdi reg(ZYDIS_REGISTER_RDI)
#define rsp reg(ZYDIS_REGISTER_RSP)
#define r10 reg(ZYDIS_REGISTER_R10)
#define r11 reg(ZYDIS_REGISTER_R11)
