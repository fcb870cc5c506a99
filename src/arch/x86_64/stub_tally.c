// The generated code for ACTION_TALLY, where a call has no keys or measures. It does as
// agent/tally.c, and leaves to that all that is new: a row, a part of its histogram, an extreme.
#include "abi/tally.h"
#include "arch/x86_64/stub.h"

#define thread_field(name) qword(r10, thread_buffer_offset(name))
#define row_field(base, name) qword(base, offsetof(struct tally_row, name))

enum { SLOT_DURATION = SLOT_FIRST_TEMPORARY };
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

// With the entry's id in ecx: leaves the offset of its row in rdx, and the chunks in r11.
static void emit_find_row(struct stub *stub, const struct tally_paths *paths)
{
    struct assembler *a = stub->a;
    emit(a, MOV, r11, agent_field(tally_chunks));
    emit(a, MOV, edx, dword(r10, thread_buffer_offset(tally_root)));
    emit(a, CMP, ecx, imm(IDS_PER_PAGE));
    emit(a, JNB, to(paths->later_page));
    bind_label(a, paths->page_found);
    emit(a, LEA, edx, indexed(qword(rdx, 0), rcx, 2));
    emit(a, AND, edx, word_mask(stub));
    emit(a, MOV, edx, indexed(dword(r11, 0), rdx, WORD_BYTES));
    emit(a, AND, edx, line_mask(stub));
    emit(a, JZ, to(paths->missed));
}

// An id with the mark of a tail call, or of a doubtful return, is too large.
static void emit_later_page(struct stub *stub, const struct tally_paths *paths)
{
    struct assembler *a = stub->a;
    bind_label(a, paths->later_page);
    emit(a, CMP, ecx, imm(TALLY_MAX_IDS));
    emit(a, JNB, to(paths->missed));
    emit(a, MOV, eax, ecx);
    emit(a, SHR, eax, imm(__builtin_ctz(IDS_PER_PAGE)));
    emit(a, AND, ecx, imm(IDS_PER_PAGE - 1));
    emit(a, ADD, edx, eax);
    emit(a, AND, edx, word_mask(stub));
    emit(a, MOV, edx, indexed(dword(r11, offsetof(struct tally_root, pages)), rdx, WORD_BYTES));
    if (stub->role == ROLE_RETURN)
        emit(a, MOV, rax, qword(rsp, SLOT_DURATION));
    emit(a, JMP, to(paths->page_found));
}

static void emit_ticks(struct assembler *a)
{
    emit(a, RDTSC);
    emit(a, SHL, rdx, imm(32));
    emit(a, OR, rax, rdx);
}

static void emit_entry(struct stub *stub, const struct tally_paths *paths)
{
    struct assembler *a = stub->a;
    if (stub->role == ROLE_ENTRY)
        stub_emit_find_for_entry(stub, paths->missed);
    emit(a, MOV, ecx, dword(rsp, SLOT_ID));
    emit_find_row(stub, paths);
    emit(a, INC, indexed(row_field(r11, counts.calls), rdx, 1));
    if (stub->role != ROLE_ENTRY)
        return;
    emit(a, MOV, rcx, qword(rsp, SLOT_RECORD));
    emit(a, MOV, rax, indexed(row_field(r11, counts.total_ns), rdx, 1));
    emit(a, MOV, record_field(rcx, tally.total_ns), rax);
    emit(a, MOV, rax, thread_field(covered_ns));
    emit(a, MOV, record_field(rcx, tally.covered_ns), rax);
    emit(a, MOV, rax, thread_field(key));
    emit(a, MOV, record_field(rcx, tally.owner), rax);
    emit_ticks(a);
    emit(a, MOV, record_field(rcx, entry_ticks), rax);
}

// Leaves the duration in rax and in its slot. The thread buffer's key is in rcx.
static void emit_duration(struct stub *stub, const struct tally_paths *paths)
{
    struct assembler *a = stub->a;
    emit_ticks(a);
    emit(a, MOV, rdx, qword(rsp, SLOT_RECORD));
    emit(a, CMP, rcx, record_field(rdx, tally.owner));
    emit(a, JNZ, to(paths->untimed));
    emit(a, SUB, rax, record_field(rdx, entry_ticks));
    emit(a, CMP, rax, imm(INT32_MAX >> 4)); // so that the product fits, however slow the counter
    emit(a, JNBE, to(paths->untimed));
    emit(a, IMUL, rax, agent_field(settings.ns_per_tick));
    emit(a, SHR, rax, imm(TICK_FRACTION_BITS));
    emit(a, MOV, qword(rsp, SLOT_DURATION), rax);
}

static void emit_return(struct stub *stub, const struct tally_paths *paths)
{
    struct assembler *a = stub->a;
    struct label self_added = new_label(a);
    emit_duration(stub, paths);
    emit(a, MOV, ecx, dword(rdx, offsetof(struct return_record, id)));
    emit(a, DEC, ecx);
    emit_find_row(stub, paths);
    emit(a, ADD, rdx, r11);
    emit(a, CMP, rax, row_field(rdx, max_ns));
    emit(a, JNBE, to(paths->missed));
    emit(a, CMP, rax, row_field(rdx, min_ns));
    emit(a, JB, to(paths->missed));

    emit(a, MOV, ecx, eax);
    emit(a, OR, ecx, imm(HISTOGRAM_STEPS));
    emit(a, BSR, ecx, ecx);
    emit(a, SUB, ecx, imm(HISTOGRAM_STEP_BITS));
    emit(a, SHR, rax, reg(ZYDIS_REGISTER_CL));
    emit(a, MOV, ecx, indexed(dword(rdx, offsetof(struct tally_row, durations)), rcx, WORD_BYTES));
    emit(a, AND, ecx, line_mask(stub));
    emit(a, JZ, to(paths->missed));
    emit(a, ADD, rcx, r11);
    emit(a, INC, indexed(qword(rcx, 0), rax, sizeof(uint64_t)));

    emit(a, MOV, rax, qword(rsp, SLOT_DURATION));
    emit(a, MOV, r11, qword(rsp, SLOT_RECORD));
    emit(a, MOV, rcx, record_field(r11, tally.covered_ns));
    emit(a, ADD, rcx, rax);
    emit(a, SUB, rcx, thread_field(covered_ns));
    emit(a, JB, to(self_added));
    emit(a, ADD, thread_field(covered_ns), rcx);
    emit(a, ADD, row_field(rdx, counts.self_ns), rcx);
    bind_label(a, self_added);
    emit(a, MOV, rcx, row_field(rdx, counts.total_ns));
    emit(a, SUB, rcx, record_field(r11, tally.total_ns));
    emit(a, JNZ, to(paths->recursion));
    bind_label(a, paths->recursion_seen);
    emit(a, ADD, row_field(rdx, counts.total_ns), rax);
    emit(a, INC, row_field(rdx, counts.returns));
}

struct tally_paths stub_emit_tally(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct tally_paths paths = {new_label(a), new_label(a), new_label(a),
                                new_label(a), new_label(a), new_label(a)};
    if (stub->role == ROLE_RETURN)
        emit_return(stub, &paths);
    else
        emit_entry(stub, &paths);
    return paths;
}

void stub_emit_tally_exits(struct stub *stub, const struct tally_paths *paths,
                           struct label to_agent)
{
    struct assembler *a = stub->a;
    emit_later_page(stub, paths);
    if (stub->role == ROLE_RETURN) {
        bind_label(a, paths->recursion);
        emit(a, CMP, rcx, rax);
        emit(a, CMOVNBE, rcx, rax);
        emit(a, ADD, row_field(rdx, counts.recursive_ns), rcx);
        emit(a, SUB, rax, rcx);
        emit(a, JMP, to(paths->recursion_seen));
    }
    bind_label(a, paths->missed);
    if (stub->role == ROLE_RETURN) {
        // The agent would find a longer one, and never make room for this.
        emit(a, MOV, rdx, qword(rsp, SLOT_RECORD));
        emit(a, MOV, rax, qword(rsp, SLOT_DURATION));
        emit(a, MOV, record_field(rdx, duration_ns), rax);
        emit(a, MOV, record_field(rdx, entry_ticks), imm(RECORD_TIMED));
    }
    bind_label(a, paths->untimed);
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    emit(a, JMP, to(to_agent));
}
