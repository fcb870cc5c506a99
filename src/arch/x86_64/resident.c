#include "arch/resident.h"

#include "abi/agent.h"
#include "arch/x86_64/gadget.h"
#include "arch/x86_64/stub.h"

#include <dwarf.h>

enum { RECORD_REGISTER = 15 };

static void describe_thunk(struct strbuf *rules, uint8_t cfa_offset)
{
    const uint8_t instructions[] = {
        // clang-format off
        DW_CFA_def_cfa, STUB_RSP, cfa_offset,
        DW_CFA_val_expression, STUB_RSP, 2, (uint8_t)(DW_OP_lit0 + cfa_offset), DW_OP_minus,
        DW_CFA_expression, RECORD_REGISTER, 2,
            DW_OP_breg0 + RECORD_REGISTER, offsetof(struct record, caller_register),
        DW_CFA_expression, STUB_RIP, 2,
            DW_OP_breg0 + RECORD_REGISTER, offsetof(struct record, return_address),
        // clang-format on
    };
    strbuf_add_bytes(rules, instructions, sizeof instructions);
}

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

struct error *resident_init(struct resident *resident)
{
    *resident = (struct resident){.return_column = STUB_RIP};
    scoped_assembler code = {0};
    struct assembler *a = &code;
    for (int kind = 0; kind < THUNK_KINDS; kind++) {
        resident->thunks[kind] = (uint32_t)a->code.length;
        emit(a, CALL, rax);
        resident->thunk_return = (uint32_t)a->code.length - resident->thunks[kind];
        emit(a, JMP, qword(r15, offsetof(struct record, on_return)));
        resident->thunk_size = (uint32_t)a->code.length - resident->thunks[kind];
        describe_thunk(&resident->rules[kind], kind == THUNK_USUAL ? 4 : 0);
    }

    resident->plain_return = (uint32_t)a->code.length;
    emit(a, PUSH, qword(r15, offsetof(struct record, return_address)));
    stub_emit_last_steps(a, NULL);

    resident->gadget = (uint32_t)a->code.length;
    emit_gadget(a);

    TRY(assembler_finish(a));
    strbuf_add_bytes(&resident->code, a->code.bytes, a->code.length);
    return NULL;
}

void resident_fini(struct resident *resident)
{
    strbuf_fini(&resident->code);
    for (int kind = 0; kind < THUNK_KINDS; kind++)
        strbuf_fini(&resident->rules[kind]);
}
