// The generated code that opens and closes calls in their return records, as agent/open_calls.h
// does.
#include "arch/x86_64/stub.h"

// Leaves in rdx the record of the slot at the program's stack pointer, and changes rax. It goes to
// `absent` only if no call has ever been opened there.
static void emit_take_shortcut(struct stub *stub, struct label absent, struct label other_slot)
{
    struct assembler *a = stub->a;
    if (stub->stack_shift)
        emit(a, LEA, rax, qword(rsp, stub->stack_shift));
    emit(a, MOV, edx, stub->stack_shift ? eax : esp);
    emit(a, AND, edx, imm((RECORD_SHORTCUTS - 1) * sizeof(uint64_t)));
    emit(a, ADD, rdx, agent_field(records));
    emit(a, MOV, rdx, qword(rdx, offsetof(struct records, shortcuts)));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(absent));
    emit(a, CMP, stub->stack_shift ? rax : rsp, record_field(rdx, frame));
    emit(a, JNZ, to(other_slot));
}

// The same, for any slot.
static void emit_find_record(struct stub *stub, struct label absent, struct label other_page)
{
    struct assembler *a = stub->a;
    emit(a, LEA, rax, qword(rsp, stub->stack_shift));
    emit(a, SHR, rax, imm(STACK_PAGE_BITS));
    emit(a, IMUL, edx, eax, imm(RECORD_HASH));
    emit(a, SHR, edx, imm(32 - RECORD_INDEX_BITS));
    emit(a, SHL, edx, imm(__builtin_ctz(sizeof(struct slot_page))));
    emit(a, ADD, rdx, agent_field(records));
    emit(a, CMP, rax, qword(rdx, offsetof(struct slot_page, page)));
    emit(a, JNZ, to(other_page));
    emit(a, LEA, eax, qword(rsp, stub->stack_shift));
    emit(a, AND, eax, imm(STACK_SLOT_MASK));
    emit(a, ADD, rax, qword(rdx, offsetof(struct slot_page, slots)));
    emit(a, MOV, rdx, qword(rax, 0));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(absent));
}

// Where emit_find_record() goes if the entry is not its page's. Falls through if only the agent can
// tell whether the page has one.
static void emit_other_page(struct assembler *a, struct label other_page, struct label absent)
{
    bind_label(a, other_page);
    emit(a, CMP, qword(rdx, offsetof(struct slot_page, page)), imm(0));
    emit(a, JZ, to(absent));
}

static void emit_close(struct assembler *a)
{
    emit(a, MOV, record_field(rdx, return_address), imm(0));
    emit(a, MOV, record_field(rdx, tail_address), imm(0));
}

// Goes to `in_use` if a call is open in the record or displaced from it. Changes rax.
static void emit_check_free(struct assembler *a, struct label in_use)
{
    emit(a, MOV, rax, record_field(rdx, return_address));
    emit(a, OR, rax, record_field(rdx, displaced));
    emit(a, JNZ, to(in_use));
}

// Falls through if the entry starts a call in a free record.
static void emit_check_entry(struct stub *stub, struct label tail_call, struct label in_use)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rax, qword(rsp, stub->stack_shift));
    emit(a, CMP, rax, record_field(rdx, tail_address));
    emit(a, JZ, to(tail_call));
    emit_check_free(a, in_use);
}

static void emit_take_over(struct stub *stub, struct label onward, struct label unknown)
{
    struct assembler *a = stub->a;
    emit(a, TEST, rax, rax); // a new stack may have no return address
    emit(a, JZ, to(unknown));
    emit(a, OR, dword(rsp, SLOT_ID), imm(RAW_TAIL_CALL));
    emit(a, MOV, qword(rsp, SLOT_RECORD), imm(0));
    emit(a, CMP, rax, record_field(rdx, return_address));
    emit(a, JNZ, to(onward));
    emit(a, MOV, record_field(rdx, tail_address), imm(0));
    emit(a, JMP, to(onward));
}

void stub_emit_find_free(struct stub *stub, struct label other)
{
    emit_take_shortcut(stub, other, other);
    emit_check_entry(stub, other, other);
    emit(stub->a, MOV, qword(rsp, SLOT_RECORD), rdx);
}

void stub_emit_find_for_entry(struct stub *stub, struct label unknown)
{
    struct assembler *a = stub->a;
    struct label search = new_label(a), found = new_label(a), tail_call = new_label(a);
    struct label onward = new_label(a);
    emit_take_shortcut(stub, unknown, search);
    emit(a, JMP, to(found));
    bind_label(a, tail_call);
    emit_take_over(stub, onward, unknown);
    bind_label(a, search);
    emit_find_record(stub, unknown, unknown);
    bind_label(a, found);
    emit_check_entry(stub, tail_call, unknown);
    emit(a, MOV, qword(rsp, SLOT_RECORD), rdx);
    bind_label(a, onward);
}

void stub_emit_tail_call_test(struct stub *stub, struct label tail_call)
{
    struct assembler *a = stub->a;
    struct label unknown = new_label(a);
    emit_take_shortcut(stub, unknown, unknown);
    emit(a, MOV, rax, qword(rsp, stub->stack_shift));
    emit(a, CMP, rax, record_field(rdx, tail_address));
    emit(a, JZ, to(tail_call));
    bind_label(a, unknown);
}

void stub_emit_open(struct stub *stub, struct label on_return)
{
    struct assembler *a = stub->a;
    stub_emit_saves(stub);
    emit(a, MOV, rdx, qword(rsp, SLOT_RECORD));
    emit(a, LEA, rax, address_of(on_return));
    emit(a, MOV, record_field(rdx, on_return), rax);
    emit(a, MOV, eax, dword(rsp, SLOT_ID));
    emit(a, INC, eax);
    emit(a, MOV, record_field(rdx, id), rax);
    emit(a, MOV, rax, qword(rsp, stub->stack_shift));
    emit(a, MOV, record_field(rdx, return_address), rax);
}

void stub_emit_silent_entry(struct stub *stub, struct label done)
{
    struct assembler *a = stub->a;
    if (stub->target->has_tiny_stacks)
        return;
    struct label search = new_label(a), found = new_label(a), other_page = new_label(a);
    struct label tail_call = new_label(a), unknown = new_label(a);
    emit_take_shortcut(stub, done, search);
    bind_label(a, found);
    emit_check_entry(stub, tail_call, unknown);
    emit(a, JMP, to(done));
    bind_label(a, tail_call);
    emit_take_over(stub, done, unknown);
    bind_label(a, search);
    emit_find_record(stub, done, other_page);
    emit(a, JMP, to(found));
    emit_other_page(a, other_page, done);
    bind_label(a, unknown);
}

// Goes to `not_open` unless the call that is open in the record is the one that runs here.
static void emit_check_open(struct stub *stub, struct label not_open)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rax, record_field(rdx, return_address));
    emit(a, TEST, rax, rax);
    emit(a, JZ, to(not_open));
    emit(a, CMP, rax, qword(rsp, stub->stack_shift));
    emit(a, JNZ, to(not_open));
}

static void emit_inside_test(struct assembler *a, struct label inside)
{
    emit(a, MOV, rcx, qword(rsp, SLOT_RESUME));
    emit(a, MOVSXD, rax, dword(rcx, SITE_INSIDE_START));
    emit(a, ADD, rax, rcx);
    emit(a, MOV, rdx, qword(rsp, SLOT_DESTINATION));
    emit(a, SUB, rdx, rax);
    emit(a, MOV, eax, dword(rcx, SITE_INSIDE_SIZE));
    emit(a, CMP, rdx, rax);
    emit(a, JB, to(inside));
}

// The return's stub takes over the slots as they are.
static void emit_go_to_return(struct assembler *a)
{
    emit_close(a);
    emit(a, MOV, qword(rsp, SLOT_RECORD), rdx);
    emit(a, JMP, record_field(rdx, on_return));
}

void stub_emit_exit(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct label done = new_label(a), other_page = new_label(a), to_agent = new_label(a);
    struct label program = new_label(a);
    stub_emit_prologue(stub);
    if (stub->role == ROLE_JUMP)
        emit_inside_test(a, done);
    // Go's stacks move, so a slot is not known by its address there.
    if (!stub->target->has_tiny_stacks) {
        bool may_be_near = stub->request->flags & PROGRAM_RETURN_MOVED;
        struct label absent = may_be_near ? to_agent : done, not_open = new_label(a);
        struct label search = new_label(a), found = new_label(a);
        emit_take_shortcut(stub, absent, search);
        bind_label(a, found);
        emit_check_open(stub, not_open);
        if (stub->role == ROLE_EXIT) {
            emit_go_to_return(a);
        } else if (stub->role == ROLE_HAND_OVER) {
            emit(a, MOV, record_field(rdx, tail_address), rax);
            stub_emit_epilogue(stub);
        } else {
            emit(a, JMP, to(to_agent));
        }
        bind_label(a, not_open);
        emit(a, CMP, record_field(rdx, displaced), imm(0));
        emit(a, JZ, to(absent));
        emit(a, JMP, to(to_agent));
        bind_label(a, search);
        emit_find_record(stub, absent, other_page);
        emit(a, JMP, to(found));
        emit_other_page(a, other_page, absent);
    }
    bind_label(a, to_agent);
    emit(a, MOV, rax, qword(rsp, SLOT_RESUME));
    emit(a, MOV, eax, dword(rax, SITE_ID));
    emit(a, MOV, dword(rsp, SLOT_ID), eax);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
    stub_emit_agent_call(stub, program);
    if (stub->role == ROLE_EXIT) {
        emit(a, MOV, rdx, rax);
        emit(a, TEST, rdx, rdx);
        emit(a, JZ, to(done));
        emit_go_to_return(a);
    }
    bind_label(a, done);
    stub_emit_epilogue(stub);
    stub_emit_program(stub, program);
}

// A prelude and a return, for the address that the thunk has put back in its slot. The processor
// has seen the call return already, so a RET would leave its predictor out of step.
void stub_emit_after_thunk(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct label resume = new_label(a), exit = new_label(a);
    stub->frame.caller = CALLER_ON_STACK;
    stub_rebase(stub, STUB_RSP, false, 0);
    emit(a, MOV, qword(rsp, SLOT_RAX), rax);
    emit(a, LEA, rax, address_of(resume));
    emit(a, JMP, to(exit));
    bind_label(a, resume);
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    emit(a, LEA, rsp, qword(rsp, sizeof(uint64_t)));
    stub_rebase(stub, STUB_RSP, false, -(int32_t)sizeof(uint64_t));
    emit(a, JMP, qword(rsp, -(int64_t)sizeof(uint64_t)));
    bind_label(a, exit);
    stub_emit_exit(stub);
}
