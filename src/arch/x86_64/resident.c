#include "arch/resident.h"

#include "abi/agent.h"
#include "arch/x86_64/gadget.h"
#include "arch/x86_64/stub.h"

#include <dwarf.h>

// Only a thread whose tracer has died gets past the system call. RET sets both the stack pointer
// and the address in one step, but it has no call to match on a shadow stack. The two steps that
// replace it there leave the address open to a signal that comes just between them.
static void emit_gadget(struct assembler *a)
{
    struct label has_shadow_stack = new_label(a);
    emit(a, SYSCALL);
    emit(a, XOR, eax, eax);
    emit(a, RDSSPQ, rax); // does nothing without one
    emit(a, TEST, rax, rax);
    for (size_t i = 0; i < COUNT_OF(gadget_registers); i++)
        emit(a, POP, reg(gadget_registers[i].name));
    emit(a, JNZ, to(has_shadow_stack));
    emit(a, POPFQ);
    emit(a, RET, imm(RED_ZONE_BYTES));

    bind_label(a, has_shadow_stack);
    emit(a, POPFQ);
    emit(a, LEA, rsp, qword(rsp, RED_ZONE_BYTES + 8));
    emit(a, JMP, qword(rsp, -RED_ZONE_BYTES - 8));
}

struct error *resident_gadget(struct strbuf *code)
{
    scoped_assembler a = {0};
    emit_gadget(&a);
    TRY(assembler_finish(&a));
    strbuf_add_bytes(code, a.code.bytes, a.code.length);
    return NULL;
}

enum { WORD = sizeof(uint64_t) };

// The offsets in the thunk from which the stack is different.
struct stages {
    size_t lowered, restored, plain_return, raised;
};

// The callee's RET has left the landing's address just below the stack pointer.
static struct stages emit_thunk(struct assembler *a, uint32_t landings, int64_t records_distance)
{
    struct stages stages;
    struct label start = new_label(a), next = new_label(a);
    bind_label(a, start);
    for (uint32_t i = 0; i < landings; i++)
        emit(a, NOP);
    emit(a, LEA, rsp, qword(rsp, -WORD));
    stages.lowered = a->code.length;
    emit(a, MOV, qword(rsp, SLOT_RAX), rax);
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);

    emit(a, MOV, rax, rsp);
    emit(a, SHR, rax, imm(STACK_PAGE_BITS));
    emit(a, IMUL, edx, eax, imm(RECORD_HASH));
    emit(a, SHR, edx, imm(32 - RECORD_INDEX_BITS));
    emit(a, SHL, edx, imm(__builtin_ctz(sizeof(struct slot_page))));
    enum { ADD_SIZE = 7 };
    emit(a, ADD, rdx,
         qword(reg(ZYDIS_REGISTER_RIP), records_distance - (int64_t)a->code.length - ADD_SIZE));
    bind_label(a, next);
    emit(a, ADD, rdx, imm(sizeof(struct slot_page)));
    emit(a, CMP, rax, qword(rdx, offsetof(struct slot_page, page) - sizeof(struct slot_page)));
    emit(a, JNZ, to(next));
    emit(a, MOV, eax, reg(ZYDIS_REGISTER_ESP));
    emit(a, AND, eax, imm(STACK_SLOT_MASK));
    emit(a, ADD, rax, qword(rdx, offsetof(struct slot_page, slots) - sizeof(struct slot_page)));
    emit(a, MOV, rdx, qword(rax, 0));

    emit(a, MOV, rax, record_field(rdx, on_thunk));
    emit(a, MOV, qword(rsp, SLOT_RESUME), rax);
    emit(a, MOV, rdx, record_field(rdx, callers));
    emit(a, LEA, rax, address_of(start));
    emit(a, NEG, rax);
    emit(a, ADD, rax, qword(rsp, 0));
    emit(a, MOV, rax, indexed(qword(rdx, 0), rax, WORD));
    emit(a, MOV, qword(rsp, 0), rax);
    stages.restored = a->code.length;
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    emit(a, MOV, rdx, qword(rsp, SLOT_RDX));
    emit(a, JMP, qword(rsp, SLOT_RESUME));

    stages.plain_return = a->code.length;
    emit(a, LEA, rsp, qword(rsp, WORD));
    stages.raised = a->code.length;
    emit(a, JMP, qword(rsp, -WORD));
    return stages;
}

#define add_bytes(text, ...)                                                                       \
    strbuf_add_bytes(text, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

// From the slot's address to that of the word which has the true return address.
static void describe_lookup(struct strbuf *out, uint64_t thunk_addr, uint64_t records_addr)
{
    enum {
        ENTRY = sizeof(struct slot_page),
        LOOP_BYTES = 10,
        CALLERS = offsetof(struct return_record, callers)
    };
    // clang-format off
    add_bytes(out, DW_OP_dup, DW_OP_lit0 + STACK_PAGE_BITS, DW_OP_shr,        // slot page
                   DW_OP_dup, DW_OP_const4u);
    strbuf_add_bytes(out, &(uint32_t){RECORD_HASH}, sizeof(uint32_t));
    add_bytes(out, DW_OP_mul, DW_OP_const1u, 32, DW_OP_shl, DW_OP_const1u, 64 - RECORD_INDEX_BITS,
                   DW_OP_shr, DW_OP_lit0 + ENTRY, DW_OP_mul, DW_OP_const8u);
    strbuf_add_bytes(out, &records_addr, sizeof records_addr);
    add_bytes(out, DW_OP_deref, DW_OP_plus, DW_OP_lit0 + ENTRY, DW_OP_minus,  // slot page entry
                   DW_OP_plus_uconst, ENTRY, DW_OP_dup, DW_OP_deref, DW_OP_pick, 2, DW_OP_ne,
                   DW_OP_bra, (uint8_t)-LOOP_BYTES, 0xff,
                   DW_OP_plus_uconst, offsetof(struct slot_page, slots), DW_OP_deref,
                   DW_OP_pick, 2, DW_OP_const2u, STACK_SLOT_MASK & 0xff, STACK_SLOT_MASK >> 8,
                   DW_OP_and, DW_OP_plus, DW_OP_deref,                        // slot page record
                   DW_OP_plus_uconst, CALLERS, DW_OP_deref,
                   DW_OP_pick, 2, DW_OP_deref, DW_OP_const1u, (uint8_t)thunk_addr, DW_OP_minus,
                   DW_OP_const1u, 0xff, DW_OP_and,                            // ... callers landing
                   DW_OP_lit0 + WORD, DW_OP_mul, DW_OP_plus);
    // clang-format on
}

// The caller of a signal frame is at an exact address, which must lie inside its call.
static void describe_return(struct strbuf *rules, enum thunk_kind kind, const struct strbuf *lookup)
{
    scoped_strbuf expression = {0};
    add_bytes(&expression, DW_OP_dup, DW_OP_lit0 + WORD,
              DW_OP_minus); // libgcc picks no bottom item
    strbuf_add_bytes(&expression, strbuf_text(lookup), lookup->length);
    if (kind == THUNK_USUAL)
        add_bytes(&expression, DW_OP_deref, DW_OP_lit1, DW_OP_minus);
    add_bytes(rules, kind == THUNK_USUAL ? DW_CFA_val_expression : DW_CFA_expression, STUB_RIP,
              (uint8_t)expression.length);
    strbuf_add_bytes(rules, expression.bytes, expression.length);
}

struct error *thunk_init(struct thunk *thunk, uint32_t landings, uint64_t remote_addr,
                         uint64_t records_addr)
{
    *thunk = (struct thunk){.return_column = STUB_RIP};
    scoped_assembler a = {0};
    struct stages stages = emit_thunk(&a, landings, (int64_t)(records_addr - remote_addr));
    TRY(assembler_finish(&a));
    strbuf_add_bytes(&thunk->code, a.code.bytes, a.code.length);
    thunk->plain_return = (uint32_t)stages.plain_return - landings;

    scoped_strbuf lookup = {0};
    describe_lookup(&lookup, remote_addr, records_addr);
    for (enum thunk_kind kind = 0; kind < THUNK_KINDS; kind++) {
        struct strbuf *rules = &thunk->rules[kind];
        add_bytes(rules, DW_CFA_def_cfa, STUB_RSP, 0);
        describe_return(rules, kind, &lookup);
        add_bytes(rules, DW_CFA_advance_loc1, (uint8_t)stages.lowered, DW_CFA_def_cfa_offset, WORD,
                  DW_CFA_advance_loc1, (uint8_t)(stages.restored - stages.lowered));
        describe_return(rules, kind, &(struct strbuf){0});
        add_bytes(rules, DW_CFA_advance_loc1, (uint8_t)(stages.raised - stages.restored),
                  DW_CFA_def_cfa_offset, 0);
    }
    return NULL;
}

void thunk_fini(struct thunk *thunk)
{
    strbuf_fini(&thunk->code);
    for (int kind = 0; kind < THUNK_KINDS; kind++)
        strbuf_fini(&thunk->rules[kind]);
}
