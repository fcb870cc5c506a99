// The generated code that appends an event to the thread's buffer, as agent/buffer.h does.
#include "arch/x86_64/stub.h"

#include <linux/rseq.h>

// r10 is the pool's address plus the thread's index times the size of a struct thread_buffer, so
// the offsets of `thread_buffers[0]` reach this thread's.
#define cursor_field qword(r10, thread_buffer_offset(cursor))
#define event_offset(name) offsetof(struct raw_event, name)
#define size_field word(rcx, event_offset(frame_and_size) + RAW_FRAME_BITS / 8)

void stub_emit_find_thread_buffer_with(struct stub *stub, struct operand agent, struct operand into,
                                       struct label unknown)
{
    struct assembler *a = stub->a;
    struct operand low_half = reg(into.encoded.reg.value - ZYDIS_REGISTER_RAX + ZYDIS_REGISTER_EAX);
    emit(a, MOV, rcx, qword(agent, offsetof(struct agent, tid_offset)));
    emit(a, TEST, rcx, rcx);
    emit(a, JZ, to(unknown));
    emit_with(a, FROM_FS, MOV, ecx, dword(rcx, 0));
    emit(a, IMUL, low_half, ecx, imm(sizeof(struct thread_buffer)));
    emit(a, AND, low_half, imm((POOL_THREAD_BUFFERS - 1) * sizeof(struct thread_buffer)));
    emit(a, ADD, into, qword(agent, offsetof(struct agent, pool)));
    emit(a, ADD, rcx, qword(agent, offsetof(struct agent, key_base)));
    emit(a, CMP, rcx, qword(into, thread_buffer_offset(key)));
    emit(a, JNZ, to(unknown));
}

// With any number in ecx, as a multiple of a stripe's size.
static struct operand emit_find_rejections(struct assembler *a)
{
    emit(a, AND, ecx, imm((POOL_REJECTION_STRIPES - 1) * sizeof(struct rejections)));
    emit(a, ADD, rcx, agent_field(pool));
    return qword(rcx, offsetof(struct pool, rejections[0].filtered));
}

void stub_emit_rejection(struct stub *stub, struct label no_vtid)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rcx, agent_field(tid_offset));
    emit(a, TEST, rcx, rcx);
    emit(a, JZ, to(no_vtid));
    emit_with(a, FROM_FS, IMUL, ecx, dword(rcx, 0), imm(sizeof(struct rejections)));
    struct operand count = emit_find_rejections(a);
    emit(a, INC, count);
}

void stub_emit_locked_rejection(struct stub *stub, struct label done)
{
    enum { SMALLEST_STACK_BITS = 11 }; // a goroutine's
    struct assembler *a = stub->a;
    // A probe that has outlived its session may have no pool any more.
    emit(a, CMP, byte(r11, offsetof(struct agent, settings.is_ended)), imm(0));
    emit(a, JNZ, to(done));
    emit(a, MOV, ecx, esp);
    emit(a, SHR, ecx, imm(SMALLEST_STACK_BITS - __builtin_ctz(sizeof(struct rejections))));
    struct operand count = emit_find_rejections(a);
    emit_with(a, LOCK, INC, count);
    emit(a, JMP, to(done));
}

static int64_t event_size(const struct stub *stub)
{
    return (int64_t)(sizeof(struct raw_event) + event_class_extent(stub->class).most);
}

// With the cursor in rax: leaves its offset in rcx, if it is closed and the event fits there.
static void emit_check_room(struct stub *stub, struct label no_room)
{
    enum { RUBBISH_BYTES = 7 };
    struct assembler *a = stub->a;
    const struct stub_target *target = stub->target;
    emit(a, BT, rax, imm(__builtin_ctzll(CURSOR_OPEN)));
    emit(a, JB, to(no_room));
    emit(a, MOV, ecx, eax);
    emit(a, CMP, rcx, imm((int64_t)target->buffer_bytes * target->buffer_count));
    emit(a, JNB, to(no_room));
    emit(a, LEA, edx, qword(rcx, event_size(stub) + RUBBISH_BYTES));
    emit(a, XOR, edx, ecx);
    emit(a, CMP, edx, imm(target->buffer_bytes));
    emit(a, JNB, to(no_room));
}

static void emit_ticks(struct assembler *a)
{
    emit(a, RDTSC);
    emit(a, MOV, dword(rcx, event_offset(ticks)), eax);
    emit(a, MOV, dword(rcx, event_offset(ticks) + sizeof(uint32_t)), edx);
}

static void emit_frame_and_id(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct operand frame = rdx;
    stub_emit_id(stub, eax);
    if (stub->role == ROLE_RETURN)
        emit(a, MOV, rdx, record_field(rdx, frame));
    else if (stub->stack_shift)
        emit(a, LEA, rdx, qword(rsp, stub->stack_shift));
    else
        frame = rsp;
    emit(a, MOV, qword(rcx, event_offset(frame_and_size)), frame);
    emit(a, MOV, dword(rcx, event_offset(id)), eax);
}

// Writes the event at the offset in rcx. The size of one with copies is left in SLOT_EVENT. A
// call's duration is its own, so a return is timed before the first store, which may be a page
// fault, and any other event after the last.
static void emit_write(struct stub *stub, struct label miss)
{
    struct assembler *a = stub->a;
    emit(a, ADD, rcx, agent_field(buffers));
    int64_t usual_size = stub->records == RECORDS_COPIES ? 2 * CACHE_LINE_BYTES : event_size(stub);
    for (int64_t ahead = 0; ahead < usual_size; ahead += CACHE_LINE_BYTES)
        emit(a, PREFETCHW, byte(rcx, BUFFER_PREFETCH_BYTES + ahead));
    if (stub->role == ROLE_RETURN)
        emit_ticks(a);
    emit_frame_and_id(stub);
    if (stub->records == RECORDS_COPIES) {
        emit(a, MOV, qword(rsp, SLOT_EVENT), rcx);
        emit(a, ADD, rcx, imm(sizeof(struct raw_event)));
        stub_emit_copies(stub, miss);
        emit(a, MOV, rdx, rcx);
        emit(a, MOV, rcx, qword(rsp, SLOT_EVENT));
        emit(a, SUB, rdx, rcx);
        emit(a, MOV, size_field, dx);
        emit(a, MOV, dword(rsp, SLOT_EVENT), edx);
    } else {
        emit(a, MOV, size_field, imm(event_size(stub)));
        stub_emit_capture(stub);
    }
    if (stub->role != ROLE_RETURN)
        emit_ticks(a);
}

void stub_emit_swaps(struct stub *stub, struct label no_room, struct label interrupted)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rax, cursor_field);
    emit_check_room(stub, no_room);
    emit(a, MOV, rdx, imm(CURSOR_OPEN));
    emit(a, OR, rdx, rax);
    emit(a, CMPXCHG, cursor_field, rdx);
    emit(a, JNZ, to(no_room));
    emit(a, MOV, qword(rsp, SLOT_CURSOR), rdx);
    emit_write(stub, no_room);
    emit(a, MOV, rax, qword(rsp, SLOT_CURSOR));
    emit(a, MOV, rdx, imm((int64_t)(CURSOR_ONE_EVENT - CURSOR_OPEN) + event_size(stub)));
    emit(a, ADD, rdx, rax);
    emit(a, CMPXCHG, cursor_field, rdx);
    emit(a, JNZ, to(interrupted));
}

// The kernel would otherwise read the descriptor later, when this code may have been unmapped.
static void emit_disarm(struct assembler *a)
{
    emit(a, MOV, rcx, agent_field(settings.rseq_offset));
    emit_with(a, FROM_FS, MOV, qword(rcx, offsetof(struct rseq, rseq_cs)), imm(0));
}

struct sequence stub_emit_sequence(struct stub *stub, struct label other)
{
    struct assembler *a = stub->a;
    bool copies = stub->records == RECORDS_COPIES;
    struct sequence sequence = {new_label(a), new_label(a), new_label(a), new_label(a), 0};
    struct operand armed = qword(rcx, offsetof(struct rseq, rseq_cs));
    if (copies) {
        emit(a, CMP, agent_field(heap_epoch), imm(0));
        emit(a, JZ, to(other));
        emit(a, MOV, qword(rsp, SLOT_THREAD_BUFFER), r10);
        stub_emit_timer_start(stub);
    }
    emit(a, MOV, rcx, agent_field(settings.rseq_offset));
    // Code that has no hook may have unregistered the area, which makes this negative.
    emit_with(a, FROM_FS, MOV, eax, dword(rcx, offsetof(struct rseq, cpu_id)));
    emit(a, SHR, eax, imm(31));
    // A program may arm a sequence of its own, and later look whether the kernel has cleared it.
    emit_with(a, FROM_FS, OR, rax, armed);
    emit(a, JNZ, to(other));
    emit(a, LEA, rax, address_of(sequence.descriptor));
    emit_with(a, FROM_FS, MOV, armed, rax);

    bind_label(a, sequence.start);
    size_t start = a->code.length;
    if (copies)
        stub_emit_text_filter(stub, sequence.rejected, sequence.aborted);
    emit(a, MOV, rax, cursor_field);
    emit_check_room(stub, sequence.aborted);
    emit_write(stub, sequence.aborted);
    emit(a, MOV, rdx, imm((int64_t)CURSOR_ONE_EVENT + (copies ? 0 : event_size(stub))));
    if (copies) {
        emit(a, MOV, eax, dword(rsp, SLOT_EVENT));
        emit(a, ADD, rdx, rax);
    }
    emit(a, ADD, cursor_field, rdx);
    sequence.size = a->code.length - start;
    emit_disarm(a);
    if (copies)
        stub_emit_timer_stop(stub, false);
    return sequence;
}

void stub_emit_sequence_exits(struct stub *stub, struct sequence sequence, struct label rejected,
                              struct label other)
{
    struct assembler *a = stub->a;
    bool copies = stub->records == RECORDS_COPIES;
    assembler_align(a, _Alignof(struct rseq_cs));
    bind_label(a, sequence.descriptor);
    assembler_data(a, &(struct rseq_cs){0}, offsetof(struct rseq_cs, start_ip));
    assembler_address(a, sequence.start);
    assembler_data(a, &(uint64_t){sequence.size}, sizeof(uint64_t));
    assembler_address(a, sequence.aborted);

    assembler_data(a, &(uint32_t){RSEQ_SIGNATURE}, sizeof(uint32_t));
    bind_label(a, sequence.aborted);
    if (copies) {
        emit(a, MOV, r10, qword(rsp, SLOT_THREAD_BUFFER));
        emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    }
    emit_disarm(a);
    emit(a, JMP, to(other));
    if (!copies)
        return;
    bind_label(a, sequence.rejected);
    emit_disarm(a);
    emit(a, MOV, r10, qword(rsp, SLOT_THREAD_BUFFER));
    stub_emit_timer_stop(stub, true);
    emit(a, JMP, to(rejected));
}
