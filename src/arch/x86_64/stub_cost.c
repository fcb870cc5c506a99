// Generated code that times a sample of its own events, as agent/cost.h does. Only events that read
// the heap need it: what they cost depends on the processor's caches.
#include "arch/x86_64/stub.h"

#define countdown_field word(r10, thread_buffer_offset(cost_countdown.untimed))

enum { GAP_BITS = 10 };

void stub_emit_timer_start(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct label untimed = new_label(a);
    emit(a, XOR, eax, eax);
    emit(a, CMP, countdown_field, ax);
    emit(a, JNLE, to(untimed));
    emit(a, RDTSC);
    emit(a, OR, eax, imm(1));
    bind_label(a, untimed);
    emit(a, MOV, dword(rsp, SLOT_STARTED), eax);
}

void stub_emit_timer_stop(struct stub *stub, bool is_rejected)
{
    const union cost_sample one_id = {.id = 1};
    const union cost_sample rest = {.weight = 1 << (GAP_BITS - 1), .is_rejected = is_rejected};
    struct assembler *a = stub->a;
    struct label untimed = new_label(a);
    emit(a, DEC, countdown_field);
    emit(a, CMP, dword(rsp, SLOT_STARTED), imm(0));
    emit(a, JZ, to(untimed));
    emit(a, RDTSC);
    emit(a, IMUL, edx, eax, imm(RECORD_HASH));
    emit(a, SHR, edx, imm(32 - GAP_BITS));
    emit(a, MOV, countdown_field, dx);
    emit(a, SUB, eax, dword(rsp, SLOT_STARTED));
    emit(a, AND, eax, imm(COST_MOST_TICKS));

    stub_emit_id(stub, edx);
    emit(a, AND, edx, imm(RAW_ID_MASK));
    emit(a, SHL, rdx, imm(__builtin_ctzll(one_id.word)));
    emit(a, OR, rax, rdx);
    emit(a, MOV, rdx, imm((int64_t)rest.word));
    emit(a, OR, rax, rdx);

    emit(a, MOV, rcx, agent_field(pool));
    emit(a, MOV, edx, imm(1));
    emit_with(a, LOCK, XADD, qword(rcx, offsetof(struct pool, costs.count)), rdx);
    emit(a, INC, edx);
    emit(a, AND, edx, imm(COST_SAMPLES - 1));
    emit(a, MOV, indexed(qword(rcx, offsetof(struct pool, costs.samples)), rdx, sizeof rest), rax);
    bind_label(a, untimed);
}
