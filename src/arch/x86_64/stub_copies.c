// Machine code for a program's `copies` (abi/program.h) that read cached pages of the heap.
//
// It lies inside the stub's restartable sequence, and makes the tests of agent/heap_copy.S there,
// so agent/heap.h holds for it too. It leaves any read that touches a second page to the agent.
#include "abi/heap.h"
#include "arch/x86_64/stub.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), PAGE_BYTES = 1 << HEAP_PAGE_BITS };
enum { LARGEST_PAYLOAD_BYTES = 8192, LARGEST_PART_BYTES = 256 };

static uint32_t in_whole_words(uint32_t size)
{
    return (size + WORD - 1) / WORD * WORD;
}

static const struct program *program_of(const struct stub *stub)
{
    return (const struct program *)stub->program.bytes;
}

static const struct program_copy *first_row(const struct stub *stub)
{
    return (const struct program_copy *)(stub->program.bytes + program_of(stub)->copies);
}

static const struct program_copy *first_value(const struct stub *stub)
{
    const struct program_copy *row = first_row(stub);
    return program_of(stub)->filter ? row + 1 + in_whole_words(row->count) / WORD : row;
}

bool stub_can_copy(const struct stub *stub)
{
    const struct program *program = program_of(stub);
    if (!stub_may_record(stub) || !stub_uses_sequence(stub) || !stub->target->heap_cache_addr ||
        !program->copies || !program->copied || program->most > LARGEST_PAYLOAD_BYTES ||
        (program->filter && stub_passed_register(stub, first_row(stub)->offset) < 0))
        return false;
    for (const struct program_copy *row = first_value(stub); row->size; row++) {
        bool is_part =
            row->kind == COPY_PART || row->kind == COPY_PART_TEXT || row->kind == COPY_PART_CLASS;
        if (row->kind == COPY_BACKTRACE ||
            (row->kind == COPY_PART && row->count > LARGEST_PART_BYTES) ||
            (is_part ? row->offset > PAGE_BYTES / 2 : stub_passed_register(stub, row->offset) < 0))
            return false;
    }
    return true;
}

static struct operand cache_word(const struct stub *stub, size_t offset)
{
    const struct stub_target *target = stub->target;
    return indexed(qword(r11, target->heap_cache_addr - target->agent_addr + offset), rax, WORD);
}

// Falls through if the page of the address in rdx may be read. Changes rax and r10.
static void emit_check_page(struct stub *stub, struct label miss)
{
    struct assembler *a = stub->a;
    emit(a, MOV, r10, rdx);
    emit(a, SHR, r10, imm(HEAP_PAGE_BITS));
    emit(a, MOV, eax, r10d);
    emit(a, AND, eax, imm((1 << HEAP_MARK_BITS) - 1));
    emit(a, SHR, eax, imm(6));
    emit(a, MOV, rax, cache_word(stub, offsetof(struct heap_cache, marks.tainted)));
    emit(a, BT, rax, r10);
    emit(a, JB, to(miss));
    emit(a, MOV, eax, r10d);
    emit(a, AND, eax, imm((1 << HEAP_TAG_BITS) - 1));
    emit(a, SHR, r10, imm(HEAP_TAG_BITS));
    emit(a, ADD, r10, agent_field(heap_epoch));
    emit(a, INC, r10);
    emit(a, CMP, r10, cache_word(stub, offsetof(struct heap_cache, tags)));
    emit(a, JNZ, to(miss));
}

// The same for `size` bytes from there, which are read in whole words.
static void emit_check_bytes(struct stub *stub, uint32_t size, struct label miss)
{
    struct assembler *a = stub->a;
    emit(a, MOV, eax, edx);
    emit(a, AND, eax, imm(PAGE_BYTES - 1));
    emit(a, CMP, eax, imm(PAGE_BYTES - (int64_t)size));
    emit(a, JNBE, to(miss));
    emit_check_page(stub, miss);
}

static void emit_load(struct stub *stub, const struct program_copy *row)
{
    stub_emit_register(stub, (unsigned)stub_passed_register(stub, row->offset));
}

void stub_emit_text_filter(struct stub *stub, struct label rejected, struct label miss)
{
    struct assembler *a = stub->a;
    if (!program_of(stub)->filter)
        return;
    const struct program_copy *row = first_row(stub);
    struct label passed = new_label(a), differs = row->kind == COPY_IF_TEXT ? rejected : passed;
    emit_load(stub, row);
    emit_check_bytes(stub, in_whole_words(row->count), miss);
    // A shorter text differs at its NUL, whatever follows that.
    for (uint32_t at = 0; at < row->count; at += WORD) {
        int64_t wanted;
        memcpy(&wanted, (const char *)(row + 1) + at, sizeof wanted);
        emit(a, MOV, rax, imm(wanted));
        emit(a, XOR, rax, qword(rdx, at));
        if (at + WORD > row->count)
            emit(a, SHL, rax, imm(8L * (at + WORD - row->count)));
        emit(a, JNZ, to(differs));
    }
    if (row->kind == COPY_UNLESS_TEXT)
        emit(a, JMP, to(rejected));
    bind_label(a, passed);
    emit(a, MOV, r10, qword(rsp, SLOT_THREAD_BUFFER));
}

// The functions that store take the pointer in rdx, and leave rcx at the end of what they stored.
static void emit_store_text(struct stub *stub, uint32_t most, struct label miss)
{
    const int64_t ones = 0x0101010101010101;
    struct assembler *a = stub->a;
    struct label next = new_label(a), is_null = new_label(a);
    emit(a, MOV, word(rcx, 0), imm(VALUE_NULL));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(is_null));
    emit_check_page(stub, miss);
    emit(a, MOV, byte(rcx, 0), imm(VALUE_OK));
    // The last address at which a word may start.
    emit(a, MOV, r10, rdx);
    emit(a, OR, r10, imm(PAGE_BYTES - 1));
    emit(a, SUB, r10, imm(WORD - 1));
    emit(a, LEA, rax, qword(rdx, (int64_t)most - WORD));
    emit(a, CMP, rax, r10);
    emit(a, CMOVB, r10, rax);
    emit(a, MOV, qword(rsp, SLOT_LAST_WORD), r10);
    emit(a, SUB, rcx, rdx);
    emit(a, MOV, r11, imm(ones));

    bind_label(a, next);
    emit(a, CMP, rdx, qword(rsp, SLOT_LAST_WORD));
    emit(a, JNBE, to(miss));
    emit(a, MOV, rax, qword(rdx, 0));
    emit(a, MOV, indexed(qword(rcx, 1), rdx, 1), rax);
    emit(a, ADD, rdx, imm(WORD));
    emit(a, MOV, r10, rax);
    emit(a, SUB, r10, r11);
    emit(a, NOT, rax);
    emit(a, AND, rax, r10);
    emit(a, SHR, rax, imm(7));
    emit(a, AND, rax, r11); // its lowest bit is in the first zero byte
    emit(a, JZ, to(next));

    emit(a, BSF, rax, rax);
    emit(a, SHR, eax, imm(3));
    emit(a, ADD, rcx, rdx);
    emit(a, LEA, rcx, indexed(qword(rcx, -WORD), rax, 1));
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    bind_label(a, is_null);
    emit(a, ADD, rcx, imm(2)); // the state and the NUL
}

static uint32_t find_span(const struct program_copy *pointer)
{
    uint32_t span = 0;
    for (const struct program_copy *part = pointer + 1; part <= pointer + pointer->count; part++) {
        uint32_t size = part->kind == COPY_PART ? in_whole_words(part->count) : WORD;
        span = span > (uint32_t)part->offset + size ? span : (uint32_t)part->offset + size;
    }
    return span;
}

static void emit_store_object(struct stub *stub, const struct program_copy *pointer,
                              struct label miss)
{
    struct assembler *a = stub->a;
    struct label is_null = new_label(a);
    emit(a, MOV, byte(rcx, 0), imm(VALUE_NULL));
    emit(a, MOV, qword(rcx, 1), rdx);
    emit(a, ADD, rcx, imm(1 + WORD));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(is_null));
    emit(a, MOV, byte(rcx, -1 - WORD), imm(VALUE_OK));
    emit_check_bytes(stub, find_span(pointer), miss);
    for (const struct program_copy *part = pointer + 1; part <= pointer + pointer->count; part++) {
        if (part->kind == COPY_PART_TEXT) {
            emit(a, MOV, qword(rsp, SLOT_OBJECT), rdx);
            emit(a, MOV, rdx, qword(rdx, part->offset));
            emit_store_text(stub, part->count, miss);
            emit(a, MOV, rdx, qword(rsp, SLOT_OBJECT));
            continue;
        }
        if (part->kind == COPY_PART_CLASS) {
            emit(a, MOV, rax, imm((int64_t)program_first_class(program_of(stub), part)));
            emit(a, CMP, rax, qword(rdx, part->offset));
            emit(a, JNZ, to(miss));
            emit(a, MOV, word(rcx, 0), imm(VALUE_OK)); // and the index 0
            emit(a, ADD, rcx, imm(2));
            continue;
        }
        for (uint32_t at = 0; at < part->count; at += WORD) {
            emit(a, MOV, rax, qword(rdx, (uint32_t)part->offset + at));
            emit(a, MOV, qword(rcx, at), rax);
        }
        emit(a, ADD, rcx, imm(part->count));
    }
    bind_label(a, is_null);
}

void stub_emit_copies(struct stub *stub, struct label miss)
{
    struct assembler *a = stub->a;
    for (const struct program_copy *row = first_value(stub); row->size; row++) {
        emit_load(stub, row);
        if (row->kind == COPY_TEXT) {
            emit_store_text(stub, row->count, miss);
        } else if (row->kind == COPY_POINTER) {
            emit_store_object(stub, row, miss);
            row += row->count;
        } else {
            emit(a, MOV, qword(rcx, 0), rdx);
            emit(a, ADD, rcx, imm(row->size));
        }
    }
    emit(a, MOV, r10, qword(rsp, SLOT_THREAD_BUFFER));
}
