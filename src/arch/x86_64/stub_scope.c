// The generated code that asks whether a thread is in a probe's scope (abi/scope.h), as
// agent/scope.c does.
#include "arch/x86_64/instruction.h"
#include "arch/x86_64/stub.h"

#define cached(name) qword(r10, thread_buffer_offset(scope.name))

// The one branch that needs no flags. It has only a short form, which land() completes.
static size_t emit_jump_if_rcx_zero(struct assembler *a)
{
    enum { OPCODE_JRCXZ = 0xe3 };
    assembler_data(a, (uint8_t[]){OPCODE_JRCXZ, 0}, SHORT_JUMP_SIZE);
    return a->code.length;
}

static void land(struct assembler *a, size_t jump_end)
{
    a->code.bytes[jump_end - 1] = (char)(a->code.length - jump_end);
}

static void emit_restores(struct assembler *a)
{
    emit(a, MOV, rcx, qword(rsp, SLOT_RCX));
    emit(a, MOV, rdx, qword(rsp, SLOT_RDX));
}

void stub_emit_outside_test(struct stub *stub)
{
    enum { SCALE = 8, TOP_BYTE = 7 };
    _Static_assert(sizeof(struct inside_count) == (size_t)SCALE * SCALE, "it is scaled twice");
    _Static_assert(SCOPE_INSIDE_COUNTS == 1 << 16, "a word of the id is the index");
    struct assembler *a = stub->a;
    emit(a, MOV, qword(rsp, SLOT_RCX), rcx);
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);
    emit(a, MOV, rdx, imm((int64_t)stub->target->agent_addr));
    emit(a, MOV, rcx, qword(rdx, offsetof(struct agent, scope_tid_offset)));
    size_t uncounted = emit_jump_if_rcx_zero(a);
    emit_with(a, FROM_FS, MOVZX, ecx, word(rcx, 0));
    emit(a, MOV, rdx, qword(rdx, offsetof(struct agent, scope_table)));
    emit(a, LEA, ecx, indexed(qword(reg(ZYDIS_REGISTER_NONE), 0), rcx, SCALE));
    emit(a, MOVSX, ecx,
         indexed(byte(rdx, offsetof(struct scope_table, inside_counts) + TOP_BYTE), rcx, SCALE));
    emit(a, NOT, ecx);
    size_t inside = emit_jump_if_rcx_zero(a);
    emit_restores(a);
    emit(a, JMP, rax);
    land(a, uncounted);
    land(a, inside);
    emit_restores(a);
}

bool stub_tests_scope(const struct stub *stub)
{
    uint32_t actions = stub->class ? event_class_actions(stub->class) : 0;
    return actions & ACTION_TEST_SCOPE && !(actions & ACTION_OPEN_SCOPE);
}

void stub_emit_scope_test(struct stub *stub, struct label rejected, struct label unknown)
{
    struct assembler *a = stub->a;
    struct scope_rule rule = stub->class->scope;
    struct label enabled = new_label(a), holds = new_label(a);
    emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_ENABLED));
    emit(a, JZ, to(enabled));
    emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_DISABLED));
    emit(a, JZ, to(rejected));
    emit(a, JMP, to(unknown));

    bind_label(a, enabled);
    if (stub->stack_shift)
        emit(a, LEA, rax, qword(rsp, stub->stack_shift));
    emit(a, CMP, stub->stack_shift ? rax : rsp, cached(low));
    emit(a, JB, to(unknown));
    emit(a, CMP, stub->stack_shift ? rax : rsp, cached(high));
    // An entry in the very slot is a tail call, or shows that the call there has ended.
    if (stub->role == ROLE_ENTRY)
        emit(a, JNB, to(unknown));
    else
        emit(a, JNBE, to(unknown));
    emit(a, MOV, rdx, cached(record));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(holds));
    emit(a, MOV, rax, record_field(rdx, frame));
    emit(a, MOV, rax, qword(rax, 0));
    emit(a, TEST, rax, rax);
    emit(a, JZ, to(unknown));
    emit(a, CMP, rax, record_field(rdx, return_address));
    emit(a, JZ, to(holds));
    emit(a, CMP, rax, record_field(rdx, tail_address));
    emit(a, JNZ, to(unknown));

    bind_label(a, holds);
    emit(a, MOV, eax, dword(r10, thread_buffer_offset(scope.scopes)));
    emit(a, AND, eax, imm((int32_t)(rule.needs | rule.forbids)));
    emit(a, CMP, eax, imm((int32_t)rule.needs));
    emit(a, JNZ, to(rejected));
}
