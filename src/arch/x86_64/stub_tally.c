// The generated code for ACTION_TALLY, where a call has no keys or measures. It does as
// agent/tally.c, and leaves to that all that is new: a row, a part of its histogram, an extreme.
#include "abi/tally.h"
#include "arch/x86_64/stub.h"

#define thread_field(name) qword(r10, thread_buffer_offset(name))
#define ticks_half(base, half)                                                                     \
    dword(base, offsetof(struct return_record, entry_ticks) + (half) * sizeof(uint32_t))
#define row_field(base, name) qword(base, offsetof(struct tally_row, name))

enum { WORD_BYTES = sizeof(uint32_t), IDS_PER_PAGE = TALLY_PAGE_ROWS / 2 };

bool stub_can_tally(const struct stub *stub)
{
    const struct event_class *class = stub->class;
    if (!class || !class->tally || class->tally->flags || class->saved[0] || class->scope.opens ||
        stub->role > ROLE_RETURN || stub->target->has_tiny_stacks ||
        (class->filter && !stub_can_filter(stub)))
        return false;
    // A call whose return can't be seen has its entry's class, and no use for the time.
    return stub->role == ROLE_EVENT
               ? (class->actions & ~(uint32_t)ACTION_TIME) == ACTION_TALLY
               : class->actions == (ACTION_TALLY | ACTION_TIME) && stub->target->has_counter;
}

// These force an offset into the chunks, as tally_rows_at() does.
static struct operand word_mask(const struct stub *stub)
{
    return imm(stub->target->tally_bytes / WORD_BYTES - 1);
}

static struct operand line_mask(const struct stub *stub)
{
    return imm(stub->target->tally_bytes - CACHE_LINE_BYTES);
}

// With the id in ecx, the thread's root in edx and the chunks in rax: leaves the offset of the
// class's row in rcx.
static void emit_find_row(struct stub *stub, const struct tally_paths *paths, struct label absent)
{
    struct assembler *a = stub->a;
    emit(a, CMP, ecx, imm(IDS_PER_PAGE));
    emit(a, JNB, to(paths->later_page));
    bind_label(a, paths->page_found);
    emit(a, LEA, edx, indexed(qword(rdx, 0), rcx, 2));
    emit(a, AND, edx, word_mask(stub));
    emit(a, MOV, ecx, indexed(dword(rax, 0), rdx, WORD_BYTES));
    emit(a, AND, ecx, line_mask(stub));
    emit(a, JZ, to(absent));
}

static void emit_later_page(struct stub *stub, const struct tally_paths *paths, struct label absent)
{
    struct assembler *a = stub->a;
    bind_label(a, paths->later_page);
    emit(a, CMP, ecx, imm(TALLY_MAX_IDS));
    emit(a, JNB, to(absent));
    emit(a, MOV, dword(rsp, SLOT_ID), ecx);
    emit(a, SHR, ecx, imm(__builtin_ctz(IDS_PER_PAGE)));
    emit(a, ADD, edx, ecx);
    emit(a, AND, edx, word_mask(stub));
    emit(a, MOV, edx, indexed(dword(rax, offsetof(struct tally_root, pages)), rdx, WORD_BYTES));
    emit(a, MOV, ecx, dword(rsp, SLOT_ID));
    emit(a, AND, ecx, imm(IDS_PER_PAGE - 1));
    emit(a, JMP, to(paths->page_found));
}

static void emit_count_restores(struct stub *stub)
{
    stub_emit_flags_restore(stub, rsp);
    emit(stub->a, MOV, rdx, qword(rsp, SLOT_RDX));
    emit(stub->a, MOV, rcx, qword(rsp, SLOT_RCX));
}

void stub_emit_count(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct tally_paths paths = {.later_page = new_label(a), .page_found = new_label(a)};
    struct label other = new_label(a);
    stub_emit_first_saves(stub);
    stub_emit_flags_save(stub);
    emit(a, MOV, rax, imm((int64_t)stub->target->agent_addr));
    stub_emit_find_thread_buffer_with(stub, rax, rdx, other);
    emit(a, CMP, word(rdx, thread_buffer_offset(state)), imm(THREAD_ENABLED));
    emit(a, JNZ, to(other));
    emit(a, MOV, rcx, qword(rsp, SLOT_RESUME));
    emit(a, MOV, ecx, dword(rcx, SITE_ID));
    emit(a, MOV, edx, dword(rdx, thread_buffer_offset(tally_root)));
    emit(a, MOV, rax, qword(rax, offsetof(struct agent, tally_chunks)));
    emit_find_row(stub, &paths, other);
    emit(a, INC, indexed(row_field(rax, counts.calls), rcx, 1));
    emit_count_restores(stub);
    emit(a, JMP, qword(rsp, SLOT_RESUME));

    emit_later_page(stub, &paths, other);
    bind_label(a, other);
    emit_count_restores(stub);
    emit(a, MOV, rax, qword(rsp, SLOT_RESUME));
}

struct tally_paths stub_emit_tally(struct stub *stub, struct label to_agent)
{
    struct assembler *a = stub->a;
    struct tally_paths paths = {new_label(a), new_label(a), new_label(a), new_label(a)};
    emit(a, MOV, ecx, dword(rsp, SLOT_ID));
    emit(a, MOV, edx, dword(r10, thread_buffer_offset(tally_root)));
    emit(a, MOV, rax, agent_field(tally_chunks));
    emit_find_row(stub, &paths, to_agent);
    emit(a, ADD, rcx, rax);
    if (stub->role == ROLE_ENTRY)
        stub_emit_find_free(stub, paths.other_record);
    bind_label(a, paths.record_found);
    emit(a, INC, row_field(rcx, counts.calls));
    if (stub->role != ROLE_ENTRY)
        return paths;
    emit(a, MOV, record_field(rdx, tally.row), rcx);
    emit(a, MOV, rax, row_field(rcx, counts.total_ns));
    emit(a, MOV, record_field(rdx, tally.total_ns), rax);
    emit(a, MOV, rax, thread_field(key));
    emit(a, MOV, record_field(rdx, tally.owner), rax);
    emit(a, LEA, rcx, thread_field(covered_ns));
    emit(a, MOV, record_field(rdx, tally.covered), rcx);
    emit(a, MOV, rax, qword(rcx, 0));
    emit(a, MOV, record_field(rdx, tally.covered_ns), rax);
    emit(a, MOV, rcx, rdx);
    emit(a, RDTSC);
    emit(a, MOV, ticks_half(rcx, 0), eax);
    emit(a, MOV, ticks_half(rcx, 1), edx);
    return paths;
}

void stub_emit_tally_exits(struct stub *stub, const struct tally_paths *paths,
                           struct label to_agent)
{
    struct assembler *a = stub->a;
    emit_later_page(stub, paths, to_agent);
    if (stub->role != ROLE_ENTRY)
        return;
    bind_label(a, paths->other_record);
    stub_emit_find_for_entry(stub, to_agent);
    emit(a, CMP, qword(rsp, SLOT_RECORD), imm(0));
    emit(a, JNZ, to(paths->record_found));
    emit(a, JMP, to(to_agent)); // a tail call
}

// With the record in r10: leaves the duration in rax, if the call began on this thread.
static void emit_duration(struct stub *stub, struct label to_agent)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rcx, agent_field(tid_offset));
    emit(a, TEST, rcx, rcx);
    emit(a, JZ, to(to_agent));
    emit_with(a, FROM_FS, MOV, ecx, dword(rcx, 0));
    emit(a, ADD, rcx, agent_field(key_base));
    emit(a, CMP, rcx, record_field(r10, tally.owner));
    emit(a, JNZ, to(to_agent));
    emit(a, TEST, dword(r10, offsetof(struct return_record, id)), imm(RAW_DOUBTFUL));
    emit(a, JNZ, to(to_agent));
    emit(a, RDTSC);
    emit(a, SUB, eax, ticks_half(r10, 0));
    emit(a, SBB, edx, ticks_half(r10, 1));
    emit(a, JNZ, to(to_agent));
    emit(a, CMP, eax, imm(INT32_MAX >> 4)); // so that the product fits, however slow the counter
    emit(a, JNBE, to(to_agent));
    emit(a, IMUL, rax, agent_field(settings.ns_per_tick));
    emit(a, SHR, rax, imm(TICK_FRACTION_BITS));
}

// With the row in rdx, and the offset of its counts for this shift in ecx.
static void emit_bucket(struct stub *stub, struct operand index, struct label missed)
{
    struct assembler *a = stub->a;
    emit(a, AND, ecx, line_mask(stub));
    emit(a, JZ, to(missed));
    emit(a, ADD, rcx, agent_field(tally_chunks));
    emit(a, INC, indexed(qword(rcx, 0), index, sizeof(uint64_t)));
}

static void emit_shifted_bucket(struct stub *stub, struct label missed)
{
    struct assembler *a = stub->a;
    emit(a, BSR, ecx, eax);
    emit(a, SUB, ecx, imm(HISTOGRAM_STEP_BITS));
    emit(a, MOV, r10, rax);
    emit(a, SHR, r10, reg(ZYDIS_REGISTER_CL));
    emit(a, MOV, ecx, indexed(dword(rdx, offsetof(struct tally_row, durations)), rcx, WORD_BYTES));
    emit_bucket(stub, r10, missed);
    emit(a, MOV, r10, qword(rsp, SLOT_RECORD));
}

// For a call that has made others, whose time is in rcx. It leaves in rax what the total gains.
static void emit_with_callees(struct assembler *a)
{
    emit(a, CMP, rcx, rax);
    emit(a, CMOVNBE, rcx, rax);
    emit(a, NEG, rcx);
    emit(a, ADD, rcx, rax);
    emit(a, ADD, qword(r11, 0), rcx);
    emit(a, ADD, row_field(rdx, counts.self_ns), rcx);
    emit(a, MOV, rcx, row_field(rdx, counts.total_ns));
    emit(a, SUB, rcx, record_field(r10, tally.total_ns));
    emit(a, CMP, rcx, rax);
    emit(a, CMOVNBE, rcx, rax);
    emit(a, ADD, row_field(rdx, counts.recursive_ns), rcx);
    emit(a, SUB, rax, rcx);
}

void stub_emit_tally_return(struct stub *stub, struct label done)
{
    struct assembler *a = stub->a;
    struct label missed = new_label(a), has_callees = new_label(a), self_added = new_label(a);
    struct label is_shifted = new_label(a), counted = new_label(a), to_agent = new_label(a);
    emit(a, MOV, r10, qword(rsp, SLOT_RECORD));
    emit_duration(stub, to_agent);
    emit(a, MOV, rdx, record_field(r10, tally.row));
    emit(a, CMP, rax, row_field(rdx, max_ns));
    emit(a, JNBE, to(missed));
    emit(a, CMP, rax, row_field(rdx, min_ns));
    emit(a, JB, to(missed));
    // The next reading of the counter waits for all that depends on this one, so the shortest calls
    // have the shortest way.
    emit(a, CMP, eax, imm(2 * HISTOGRAM_STEPS));
    emit(a, JNB, to(is_shifted));
    emit(a, MOV, ecx, dword(rdx, offsetof(struct tally_row, durations)));
    emit_bucket(stub, rax, missed);
    bind_label(a, counted);
    emit(a, MOV, r11, record_field(r10, tally.covered));
    emit(a, MOV, rcx, qword(r11, 0));
    emit(a, SUB, rcx, record_field(r10, tally.covered_ns));
    emit(a, JNZ, to(has_callees));
    emit(a, ADD, qword(r11, 0), rax);
    emit(a, ADD, row_field(rdx, counts.self_ns), rax);
    bind_label(a, self_added);
    emit(a, ADD, row_field(rdx, counts.total_ns), rax);
    emit(a, INC, row_field(rdx, counts.returns));
    bind_label(a, done);
    stub_emit_epilogue(stub);

    bind_label(a, is_shifted);
    emit_shifted_bucket(stub, missed);
    emit(a, JMP, to(counted));
    bind_label(a, has_callees);
    emit_with_callees(a);
    emit(a, JMP, to(self_added));
    bind_label(a, missed); // the agent would find a longer duration, and never make room for this
    emit(a, MOV, r10, qword(rsp, SLOT_RECORD));
    emit(a, MOV, record_field(r10, duration_ns), rax);
    emit(a, MOV, record_field(r10, entry_ticks), imm(RECORD_TIMED));
    bind_label(a, to_agent);
}
