#include "arch/go_preemption.h"

#include "arch/x86_64/assembler.h"
#include "arch/x86_64/go_listing.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), MAX_FRAME_BYTES = 1 << 16 };

// By how much the instruction lowers the stack pointer. False if that is no small constant.
static bool read_growth(const struct instruction *instruction, int64_t *growth)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    const ZydisDecodedOperand *amount = &full.operands[1];
    *growth = 0;
    switch (instruction_writes(&full, ZYDIS_REGISTER_RSP) ? instruction->mnemonic
                                                          : ZYDIS_MNEMONIC_NOP) {
    case ZYDIS_MNEMONIC_NOP:
        return true;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        *growth = WORD;
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        *growth = -WORD;
        return true;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_ADD:
        if (amount->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        *growth = instruction->mnemonic == ZYDIS_MNEMONIC_SUB ? amount->imm.value.s
                                                              : -amount->imm.value.s;
        return true;
    default:
        return false;
    }
}

// The function must save the flags, make one call, and return with its stack balanced.
static bool read_function(struct go_listing listing, struct go_preemption *preemption)
{
    struct go_preemption found = {.start = listing.address, .end = listing.address + listing.left};
    bool saves_flags = false;
    int64_t depth = 0, growth = 0;
    for (struct instruction at; go_listing_next(&listing, &at);) {
        saves_flags |= at.mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
        if (at.flow == FLOW_RETURN) {
            if (!found.tail || depth)
                return false;
            *preemption = found;
            return true;
        }
        if (instruction_is_call(&at) && saves_flags && !found.tail) {
            found.tail = instruction_end(&at);
            found.depth = (uint32_t)depth;
        } else if (!read_growth(&at, &growth) || (depth += growth) < 0 || depth > MAX_FRAME_BYTES) {
            return false;
        }
    }
    return false;
}

bool go_preemption_find(const struct image *image, struct go_preemption *preemption)
{
    *preemption = (struct go_preemption){0};
    struct go_table table = go_table_open(image);
    uint64_t index = 0;
    for (int tries = 0; tries < 2; tries++) // one may be a wrapper
        if (read_function(go_listing_find(&table, "runtime.asyncPreempt", &index), preemption))
            return true;
    return false;
}

// A binary search. The call before it has left the flags and these registers dead. It leaves the
// stack below the stack pointer alone. Returns the offset of the detours' address and count.
static size_t assemble_prelude(struct assembler *a, const struct go_preemption *preemption)
{
    struct label next = new_label(a), lower = new_label(a), found = new_label(a),
                 done = new_label(a), detours = new_label(a);
    _Static_assert(sizeof(struct go_detour) == 1 << 4, "the shift below");
    emit(a, LEA, rax, address_of(detours));
    emit(a, MOV, rsi, qword(rax, 0));
    emit(a, MOV, rdi, qword(rax, WORD));
    emit(a, MOV, rax, qword(rsp, preemption->depth));
    bind_label(a, next);
    emit(a, TEST, rdi, rdi);
    emit(a, JZ, to(done));
    emit(a, MOV, rcx, rdi);
    emit(a, SHR, rcx, imm(1));
    emit(a, MOV, rdx, rcx);
    emit(a, SHL, rdx, imm(4));
    emit(a, ADD, rdx, rsi);
    emit(a, CMP, rax, qword(rdx, offsetof(struct go_detour, address)));
    emit(a, JZ, to(found));
    emit(a, JB, to(lower));
    emit(a, LEA, rsi, qword(rdx, sizeof(struct go_detour)));
    emit(a, SUB, rdi, rcx);
    emit(a, DEC, rdi);
    emit(a, JMP, to(next));
    bind_label(a, lower);
    emit(a, MOV, rdi, rcx);
    emit(a, JMP, to(next));
    bind_label(a, detours);
    size_t detours_at = a->code.length;
    assembler_data(a, (uint64_t[2]){0}, 2UL * WORD);
    bind_label(a, found);
    emit(a, MOV, rax, qword(rdx, offsetof(struct go_detour, new_addr)));
    emit(a, MOV, qword(rsp, preemption->depth), rax);
    bind_label(a, done);
    error_free(assembler_finish(a)); // a fixed listing
    return detours_at;
}

struct site go_preemption_site(const struct go_preemption *preemption)
{
    scoped_assembler a = {0};
    assemble_prelude(&a, preemption);
    return (struct site){.address = preemption->tail,
                         .kind = SITE_INSTRUCTION,
                         .prelude_size = (uint32_t)a.code.length};
}

void go_preemption_write_prelude(const struct go_preemption *preemption, uint64_t detours_addr,
                                 uint64_t count, uint8_t *prelude)
{
    scoped_assembler a = {0};
    size_t detours_at = assemble_prelude(&a, preemption);
    memcpy(prelude, a.code.bytes, a.code.length);
    memcpy(prelude + detours_at, (uint64_t[]){detours_addr, count}, 2UL * WORD);
}

uint64_t go_preemption_mark_addr(uint64_t sp)
{
    // The return from the scheduler has just popped one, and a moved load pushes its alias there.
    return sp - WORD;
}
