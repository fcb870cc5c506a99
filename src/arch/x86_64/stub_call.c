// A stub's call to the agent, and the registers that it passes.
#include "arch/x86_64/stub.h"

#include <stddef.h>

enum {
    FLAGS_AT = STUB_GENERAL_COUNT * 8, // offsets into hit.registers
    DESTINATION_AT = FLAGS_AT + 8,
    WIDE_AT = DESTINATION_AT + 8,
    X87_STATE_BYTES = 512,
    X87_FIRST_REGISTER_AT = 32,
    VECTOR_BYTES = 64,
};

static const ZydisRegister general_registers[STUB_GENERAL_COUNT] = {
    ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
    ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
    ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
    ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

struct operand stub_general(unsigned dwarf_register, struct operand stack)
{
    static const int8_t slots[STUB_GENERAL_COUNT] = {
        [0] = SLOT_RAX, [1] = SLOT_RDX, [2] = SLOT_RCX, [10] = SLOT_R10, [11] = SLOT_R11};
    return slots[dwarf_register] ? qword(stack, slots[dwarf_register])
                                 : reg(general_registers[dwarf_register]);
}

// The x87 state comes first if there is one; a vector register has a place whether or not it is
// read, up to the last that is.
static uint32_t vector_offset(const struct stub *stub, unsigned number)
{
    uint32_t first = WIDE_AT + (stub->reads_x87 ? X87_STATE_BYTES : 0);
    return first + number * VECTOR_BYTES;
}

int stub_passed_register(const struct stub *stub, int32_t offset)
{
    int32_t vectors_at = (int32_t)vector_offset(stub, 0);
    if (offset >= 0 && offset < FLAGS_AT && offset % 8 == 0)
        return offset / 8;
    bool is_vector = offset >= vectors_at && offset < vectors_at + 16 * VECTOR_BYTES &&
                     (offset - vectors_at) % VECTOR_BYTES == 0;
    return is_vector ? STUB_XMM0 + (offset - vectors_at) / VECTOR_BYTES : -1;
}

bool stub_knows_callee(const struct stub_request *request)
{
    if (request->role > ROLE_ENTRY || !request->on_hit)
        return false;
    bool is_needed = request->import || expr_contains(request->on_hit->filter, EXPR_CALLED_FROM);
    for (int i = 0; i < MAX_SAVED_VALUES; i++)
        is_needed |= expr_contains(request->on_hit->saved[i], EXPR_CALLED_FROM);
    return is_needed;
}

static bool passes_callee(const struct stub *stub)
{
    return stub->role <= ROLE_ENTRY && stub_knows_callee(stub->request);
}

static void resolve(struct program_host *host, struct program_expr *leaf)
{
    struct stub *stub = (struct stub *)host;
    uint64_t number = leaf->value;
    uint64_t vector = number < STUB_XMM16 ? number - STUB_XMM0 : number - STUB_XMM16 + 16;
    if (leaf->op == EXPR_REGISTER && number == STUB_RIP && passes_callee(stub)) {
        leaf->value = DESTINATION_AT + leaf->size;
    } else if (leaf->op == EXPR_ADDRESS || number == STUB_RIP) {
        uint64_t address = leaf->op == EXPR_ADDRESS ? leaf->value : stub->request->address;
        *leaf = (struct program_expr){.op = EXPR_CONSTANT, .value = address + stub->target->bias};
    } else if (number < STUB_GENERAL_COUNT || number == STUB_FLAGS) {
        stub->reads_flags |= number == STUB_FLAGS;
        leaf->value = (number == STUB_FLAGS ? FLAGS_AT : number * 8) + leaf->size;
    } else if (number >= STUB_ST0 && number < STUB_ST0 + 8) {
        stub->reads_x87 = true;
        leaf->value = WIDE_AT + X87_FIRST_REGISTER_AT + (number - STUB_ST0) * 16 + leaf->size;
    } else if ((number < STUB_ST0 || number >= STUB_XMM16) && vector < 32) {
        if (stub->vector_bytes[vector] <= leaf->size)
            stub->vector_bytes[vector] = leaf->size + 1;
        leaf->value = vector_offset(stub, (unsigned)vector) + leaf->size;
    } else if (number == STUB_FS_BASE) {
        *leaf = (struct program_expr){.op = EXPR_CONTEXT, .value = CONTEXT_THREAD_POINTER};
    } else {
        *leaf = (struct program_expr){.op = EXPR_SELF_ADDRESS}; // unavailable
    }
}

// Up to the last that the program reads.
static unsigned count_vectors(const struct stub *stub)
{
    unsigned count = COUNT_OF(stub->vector_bytes);
    while (count && !stub->vector_bytes[count - 1])
        count--;
    return count;
}

void stub_init(struct stub *stub, const struct event_class *class, enum probe_role role)
{
    stub->host = (struct program_host){resolve, STUB_RSP, STUB_RIP};
    stub->class = class;
    stub->role = role;
    bool has_red_zone = role != ROLE_RETURN && stub_spares_red_zone(stub->request);
    stub->stack_shift = has_red_zone ? RED_ZONE_BYTES : 0;
    program_build(class, role, &stub->host, &stub->program);
    if (stub->reads_x87) // which has moved the vector registers
        program_build(class, role, &stub->host, &stub->program);
    struct program *program = (struct program *)stub->program.bytes;
    program->flags = stub->request->flags;
    program->operand =
        stub->request->operand + (program->flags & PROGRAM_ASKS ? stub->target->bias : 0);
    if (program->tally && role == ROLE_RETURN && (stub->reads_x87 || count_vectors(stub)))
        stub_program_tally(stub)->flags |= TALLY_READS_VECTORS;
    const struct go_runtime *go = &stub->target->go;
    program->go =
        (struct program_go){go->g_offset_slot ? go->g_offset_slot + stub->target->bias : 0,
                            go->g_offset, go->id_offset};
    stub->records = stub_can_capture(stub) ? RECORDS_CAPTURE
                    : stub_can_copy(stub)  ? RECORDS_COPIES
                    : stub_can_tally(stub) ? RECORDS_TALLY
                                           : RECORDS_NOTHING;
}

static int32_t frame_bytes(const struct stub *stub)
{
    return (int32_t)(sizeof(struct hit) + vector_offset(stub, count_vectors(stub)) + 16);
}

static struct operand passed(uint16_t size, size_t offset)
{
    return sized(size, rsp, (int64_t)(offsetof(struct hit, registers) + offset));
}

static void emit_wide_saves(struct stub *stub)
{
    struct assembler *a = stub->a;
    if (stub->reads_x87)
        emit(a, FXSAVE64, passed(X87_STATE_BYTES, WIDE_AT));
    for (unsigned i = 0; i < COUNT_OF(stub->vector_bytes); i++) {
        uint32_t offset = vector_offset(stub, i);
        if (stub->vector_bytes[i] > 32)
            emit(a, VMOVUPS, passed(64, offset), reg(ZYDIS_REGISTER_K0),
                 reg(ZYDIS_REGISTER_ZMM0 + i));
        else if (stub->vector_bytes[i] && i >= 16)
            emit(a, VMOVUPS, passed(32, offset), reg(ZYDIS_REGISTER_K0),
                 reg(ZYDIS_REGISTER_YMM0 + i));
        else if (stub->vector_bytes[i] > 16)
            emit(a, VMOVUPS, passed(32, offset), reg(ZYDIS_REGISTER_YMM0 + i));
        else if (stub->vector_bytes[i])
            emit(a, MOVUPS, passed(16, offset), reg(ZYDIS_REGISTER_XMM0 + i));
    }
}

void stub_rebase(struct stub *stub, uint8_t base_register, bool is_indirect, int32_t offset)
{
    stub->frame.base_register = base_register;
    stub->frame.is_indirect = is_indirect;
    stub->frame.offset = offset;
    frames_add(stub->unwind_rows, stub->a->code.length, stub->frame);
}

// Leaves the old stack pointer in r10.
static void emit_frame(struct stub *stub)
{
    struct assembler *a = stub->a;
    emit(a, MOV, r10, rsp);
    stub_rebase(stub, STUB_R10, false, 0);
    if (!stub->target->has_tiny_stacks) {
        emit(a, LEA, rsp, qword(rsp, -RED_ZONE_BYTES - frame_bytes(stub)));
        emit(a, AND, rsp, imm(-16));
        return;
    }
    struct label next = new_label(a);
    emit(a, MOV, ecx, imm(-1));
    bind_label(a, next);
    emit(a, INC, ecx);
    emit(a, AND, ecx, imm(SIDE_STACKS - 1));
    emit_with(a, LOCK, BTS, dword(r11, offsetof(struct agent, side_stacks_used)), ecx);
    emit(a, JB, to(next));
    emit(a, MOV, dword(rsp, SLOT_SIDE_STACK), ecx);
    emit(a, SHL, ecx, imm(SIDE_STACK_BITS));
    emit(a, ADD, rcx, qword(r11, offsetof(struct agent, side_stacks)));
    emit(a, LEA, rsp, qword(rcx, (1 << SIDE_STACK_BITS) - frame_bytes(stub)));
}

void stub_emit_flags_restore(struct stub *stub, struct operand stack)
{
    struct assembler *a = stub->a;
    emit(a, MOVZX, eax, word(stack, SLOT_FLAGS));
    emit(a, ADD, al, imm(INT8_MAX)); // overflows if the overflow flag was set
    emit(a, SAHF);
}

static void emit_hit(struct stub *stub)
{
    struct assembler *a = stub->a;
    for (unsigned i = 0; i < STUB_GENERAL_COUNT; i++) {
        struct operand source = stub_general(i, r10);
        if (i == STUB_RSP)
            emit(a, LEA, rax, qword(r10, stub->stack_shift));
        else if (source.encoded.type == ZYDIS_OPERAND_TYPE_MEMORY)
            emit(a, MOV, rax, source);
        bool is_in_rax = i == STUB_RSP || source.encoded.type == ZYDIS_OPERAND_TYPE_MEMORY;
        emit(a, MOV, passed(8, i * 8UL), is_in_rax ? rax : source);
        if (i == STUB_RSP)
            emit(a, MOV, qword(rsp, offsetof(struct hit, frame)), rax);
    }
    emit_wide_saves(stub);
    emit(a, MOV, rax, stub->role == ROLE_RETURN ? qword(r10, SLOT_RECORD) : imm(0));
    emit(a, MOV, qword(rsp, offsetof(struct hit, record)), rax);
    if (stub->request->jump) {
        emit(a, MOV, rax, qword(r10, SLOT_DESTINATION));
        emit(a, MOV, passed(8, DESTINATION_AT), rax);
    } else if (passes_callee(stub)) {
        emit(a, MOV, rcx, qword(r10, SLOT_RESUME));
        emit(a, MOVSXD, rax, dword(rcx, SITE_CALLEE));
        emit(a, ADD, rax, rcx);
        if (stub->request->import)
            emit(a, MOV, rax, qword(rax, 0));
        emit(a, MOV, passed(8, DESTINATION_AT), rax);
    }
    emit(a, MOV, eax, dword(r10, SLOT_ID));
    emit(a, MOV, dword(rsp, offsetof(struct hit, id)), eax);
    emit(a, MOV, eax, dword(r10, SLOT_INTERRUPTED));
    emit(a, MOV, dword(rsp, offsetof(struct hit, interrupted)), eax);
}

static void emit_flags_save(struct stub *stub)
{
    struct assembler *a = stub->a;
    if (stub->reads_flags)
        stub_emit_flags_restore(stub, r10);
    emit(a, PUSHFQ);
    emit(a, POP, rax);
    emit(a, MOV, passed(8, FLAGS_AT), rax);
}

void stub_emit_agent_call(struct stub *stub, struct label program)
{
    enum { DIRECTION_FLAG = 1 << 10 };
    static const unsigned clobbered[] = {4, 5, 8, 9}; // those that the stub has not saved already
    struct assembler *a = stub->a;
    // A function is entered and left with the direction flag clear.
    bool is_mid_function = stub->request->is_mid_function;
    emit_frame(stub);
    emit_hit(stub);
    if (is_mid_function || stub->reads_flags)
        emit_flags_save(stub);
    if (is_mid_function)
        emit(a, CLD);

    emit(a, MOV, rdi, r11);
    emit(a, LEA, rsi, address_of(program));
    emit(a, MOV, rdx, rsp);
    emit(a, MOV, rax, imm((int64_t)stub->target->agent_hit_addr));
    _Static_assert(offsetof(struct hit, frame) == 0, "the stack pointer points at it");
    stub_rebase(stub, STUB_RSP, true, -stub->stack_shift);
    emit(a, CALL, rax);

    if (is_mid_function) {
        struct label forward = new_label(a);
        emit(a, TEST, passed(4, FLAGS_AT), imm(DIRECTION_FLAG));
        emit(a, JZ, to(forward));
        emit(a, STD);
        bind_label(a, forward);
    }
    for (size_t i = 0; i < COUNT_OF(clobbered); i++)
        emit(a, MOV, stub_general(clobbered[i], rsp), passed(8, clobbered[i] * 8UL));
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    // In one step, or a signal could land on the slots.
    emit(a, MOV, r10, qword(rsp, offsetof(struct hit, frame)));
    if (stub->role == ROLE_ON_SYSCALL) { // the agent may have changed its number
        emit(a, MOV, rcx, passed(8, STUB_RAX * 8UL));
        emit(a, MOV, qword(r10, SLOT_RAX - stub->stack_shift), rcx);
    }
    emit(a, LEA, rsp, qword(r10, -stub->stack_shift));
    stub_rebase(stub, STUB_RSP, false, 0);
    if (stub->target->has_tiny_stacks) {
        emit(a, MOV, ecx, dword(rsp, SLOT_SIDE_STACK));
        emit_with(a, LOCK, BTR, dword(r11, offsetof(struct agent, side_stacks_used)), ecx);
    }
}
