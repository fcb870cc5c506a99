#include "arch/stubs.h"

#include "arch/x86_64/stub.h"
#include "base/map.h"

#include <string.h>

// r10 is the pool's address plus the thread's index times the size of a struct thread_buffer, so
// the offsets of `thread_buffers[0]` reach this thread's.
#define thread_buffer_offset(name) offsetof(struct pool, thread_buffers[0].name)
#define thread_buffer_field(name) qword(r10, thread_buffer_offset(name))

struct stubs {
    struct stub_target target;
    struct assembler a;
    struct unwind_rows unwind_rows;
    struct map offsets; // what a stub does -> its offset, plus one
    size_t after_thunk; // its offset, plus one
};

struct stubs *stubs_new(const struct stub_target *target)
{
    struct stubs *stubs = xcalloc(1, sizeof *stubs);
    stubs->target = *target;
    return stubs;
}

void stubs_free(struct stubs *stubs)
{
    assembler_fini(&stubs->a);
    unwind_rows_fini(&stubs->unwind_rows);
    map_fini(&stubs->offsets);
    free(stubs);
}

const struct expr *stubs_syscall_number(struct arena *arena)
{
    return expr_extend(arena, expr_register(arena, STUB_RAX), 32, false);
}

const struct expr *stubs_hook_value(struct arena *arena, unsigned index)
{
    return expr_register(arena, STUB_RAX + index);
}

struct stub_paths {
    struct label to_agent, interrupted, not_recording, done;
    struct label unrecorded, tail_call, has_record; // at an entry
};

static void emit_find_thread_buffer(struct assembler *a, const struct stub_paths *paths)
{
    emit(a, MOV, rcx, agent_field(tid_offset));
    emit(a, TEST, rcx, rcx);
    emit(a, JZ, to(paths->to_agent));
    emit_with(a, FROM_FS, MOV, ecx, dword(rcx, 0));
    emit(a, IMUL, r10d, ecx, imm(sizeof(struct thread_buffer)));
    emit(a, AND, r10d, imm((POOL_THREAD_BUFFERS - 1) * sizeof(struct thread_buffer)));
    emit(a, ADD, r10, agent_field(pool));
    emit(a, ADD, rcx, agent_field(key_base));
    emit(a, CMP, rcx, thread_buffer_field(key));
    emit(a, JNZ, to(paths->to_agent));
    emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_ENABLED));
    emit(a, JNZ, to(paths->not_recording));
}

// The three steps of abi/pool.h.
static void emit_event(struct stub *stub, const struct stub_paths *paths)
{
    enum { RUBBISH_BYTES = 7, CACHE_LINE_BYTES = 64 };
    struct assembler *a = stub->a;
    const struct stub_target *target = stub->target;
    int64_t size = (int64_t)(sizeof(struct raw_event) + event_class_extent(stub->class).most);
    emit(a, RDTSC);
    emit(a, SHL, rdx, imm(32));
    emit(a, OR, rdx, rax);

    emit(a, MOV, rax, thread_buffer_field(cursor));
    emit(a, CMP, rax, imm((int64_t)target->buffer_bytes * target->buffer_count));
    emit(a, JNB, to(paths->to_agent));
    emit(a, LEA, ecx, qword(rax, size + RUBBISH_BYTES));
    emit(a, XOR, ecx, eax);
    emit(a, CMP, ecx, imm(target->buffer_bytes));
    emit(a, JNB, to(paths->to_agent));
    emit(a, MOV, rcx, imm(CURSOR_OPEN));
    emit(a, OR, rcx, rax);
    emit(a, CMPXCHG, thread_buffer_field(cursor), rcx);
    emit(a, JNZ, to(paths->to_agent));

    emit(a, ADD, rax, agent_field(buffers));
    for (int64_t ahead = 0; ahead < size; ahead += CACHE_LINE_BYTES)
        emit(a, PREFETCHW, byte(rax, BUFFER_PREFETCH_BYTES + ahead));
    emit(a, MOV, qword(rax, offsetof(struct raw_event, ticks)), rdx);
    struct operand frame = rdx;
    if (stub->action == ACTION_RETURN) {
        emit(a, MOV, rdx, qword(rsp, SLOT_RECORD));
        emit(a, MOV, rdx, record_field(rdx, frame));
    } else if (stub->stack_shift) {
        emit(a, LEA, rdx, qword(rsp, stub->stack_shift));
    } else {
        frame = rsp;
    }
    emit(a, MOV, qword(rax, offsetof(struct raw_event, frame_and_size)), frame);
    emit(a, MOV, word(rax, offsetof(struct raw_event, frame_and_size) + RAW_FRAME_BITS / 8),
         imm(size));
    emit(a, MOV, edx, dword(rsp, SLOT_ID));
    emit(a, MOV, dword(rax, offsetof(struct raw_event, id)), edx);
    stub_emit_capture(stub);

    emit(a, MOV, rax, rcx);
    emit(a, LEA, edx, qword(rcx, size));
    emit(a, CMPXCHG, thread_buffer_field(cursor), rdx);
    emit(a, JNZ, to(paths->interrupted));
}

void stub_emit_prologue(struct stub *stub)
{
    struct assembler *a = stub->a;
    stub->frame.caller = CALLER_IN_RAX;
    stub_rebase(stub, STUB_RSP, false, 0);
    emit(a, MOV, qword(rsp, SLOT_RESUME), rax);
    stub->frame.caller = CALLER_IN_SLOT;
    stub_rebase(stub, STUB_RSP, false, 0);
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);
    emit(a, MOV, qword(rsp, SLOT_RCX), rcx);
    emit(a, MOV, qword(rsp, SLOT_R10), r10);
    emit(a, MOV, qword(rsp, SLOT_R11), r11);
    emit(a, MOV, rcx, rax);
    // Assembly code may pass flags into a function, and out of it.
    emit(a, LAHF);
    emit(a, SETO, al);
    emit(a, MOV, word(rsp, SLOT_FLAGS), ax);
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
}

static void emit_restores(struct assembler *a)
{
    emit(a, MOV, rdx, qword(rsp, SLOT_RDX));
    emit(a, MOV, rcx, qword(rsp, SLOT_RCX));
    emit(a, MOV, r10, qword(rsp, SLOT_R10));
    emit(a, MOV, r11, qword(rsp, SLOT_R11));
}

void stub_emit_epilogue(struct stub *stub)
{
    stub_emit_flags_restore(stub, rsp);
    emit_restores(stub->a);
    emit(stub->a, JMP, qword(rsp, SLOT_RESUME));
}

void stub_emit_program(struct stub *stub, struct label label)
{
    struct assembler *a = stub->a;
    assembler_align(a, 64);
    bind_label(a, label);
    struct program *program = (struct program *)stub->program.bytes;
    program->flags |= stub_can_capture(stub) ? PROGRAM_GENERATED : 0;
    program->on_return = (int32_t)(stub->on_return - a->code.length);
    program->on_thunk = (int32_t)(stub->on_thunk - a->code.length);
    assembler_data(a, stub->program.bytes, stub->program.length);
    assembler_align(a, 64);
}

// Falls through once the event is recorded; the rare ways out come later, from emit_rare_paths().
static void emit_common_path(struct stub *stub, const struct stub_paths *paths)
{
    if (!stub_can_capture(stub)) {
        emit(stub->a, JMP, to(paths->to_agent));
        return;
    }
    emit_find_thread_buffer(stub->a, paths);
    if (stub->action == ACTION_ENTRY) {
        stub_emit_find_for_entry(stub, paths->tail_call, paths->to_agent);
        bind_label(stub->a, paths->has_record);
    }
    emit_event(stub, paths);
}

// Ends after the agent's call, with its result in rax.
static void emit_rare_paths(struct stub *stub, const struct stub_paths *paths, struct label program)
{
    struct assembler *a = stub->a;
    struct label call = new_label(a);
    bool is_entry = stub->action == ACTION_ENTRY || stub->action == ACTION_SILENT_ENTRY;
    if (stub->action == ACTION_ENTRY && stub_can_capture(stub)) {
        bind_label(a, paths->tail_call);
        stub_emit_take_over(stub, paths->has_record, paths->to_agent);
    }
    bind_label(a, paths->interrupted);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), ecx);
    emit(a, JMP, to(call));
    bind_label(a, paths->not_recording);
    if (stub->action != ACTION_RETURN) {
        emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_DISABLED));
        emit(a, JNZ, to(paths->to_agent));
        bind_label(a, paths->unrecorded);
        if (is_entry)
            stub_emit_silent_entry(stub, paths->done);
        else
            emit(a, JMP, to(paths->done));
    }
    bind_label(a, paths->to_agent);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
    bind_label(a, call);
    stub_emit_agent_call(stub, program);
}

static struct stub_paths new_paths(struct assembler *a)
{
    return (struct stub_paths){new_label(a), new_label(a), new_label(a), new_label(a),
                               new_label(a), new_label(a), new_label(a)};
}

// Returns 0 from the hooked function, if the agent has done its work for it.
static void emit_early_return(struct stub *stub, const struct stub_paths *paths)
{
    struct assembler *a = stub->a;
    emit(a, TEST, rax, rax);
    emit(a, JZ, to(paths->done));
    emit_restores(a);
    emit(a, XOR, eax, eax);
    emit(a, RET);
}

// `diversion` follows the entry of a function whose exits have no probes; else it is NULL.
static void emit_hit_stub(struct stub *stub, struct label on_return, struct stub *diversion)
{
    struct assembler *a = stub->a;
    struct stub_paths paths = new_paths(a);
    struct label program = new_label(a), diverting = new_label(a);
    stub_emit_prologue(stub);
    emit(a, MOV, ecx, dword(rcx, SITE_ID));
    emit(a, MOV, dword(rsp, SLOT_ID), ecx);
    if (stub_can_filter(stub))
        stub_emit_filter(stub, stub->action == ACTION_ENTRY ? paths.unrecorded : paths.done);
    if (stub->action == ACTION_SILENT_ENTRY)
        emit(a, JMP, to(paths.unrecorded));
    else
        emit_common_path(stub, &paths);
    if (stub->action == ACTION_ENTRY)
        stub_emit_open(stub, on_return, paths.done);

    bind_label(a, paths.done);
    if (diversion) {
        diversion->frame = stub->frame;
        emit(a, MOV, dword(rsp, SLOT_ID), imm(stub->request->jump_id));
        emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
        stub_emit_agent_call(diversion, diverting);
    }
    stub_emit_epilogue(stub);

    emit_rare_paths(stub, &paths, program);
    if (stub->action == ACTION_ON_FIND_OBJECT)
        emit_early_return(stub, &paths);
    emit(a, JMP, to(paths.done));
    stub_emit_program(stub, program);
    if (diversion)
        stub_emit_program(diversion, diverting);
}

// An exit's stub comes here, with the record in rdx and in its slot.
static void emit_return_stub(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct stub_paths paths = new_paths(a);
    struct label program = new_label(a);
    stub->frame.caller = CALLER_IN_SLOT;
    stub_rebase(stub, STUB_RSP, false, 0);
    emit(a, MOV, eax, dword(rdx, offsetof(struct return_record, id)));
    emit(a, MOV, dword(rsp, SLOT_ID), eax);
    // The call may be one of an earlier session's.
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    emit_common_path(stub, &paths);
    bind_label(a, paths.done);
    stub_emit_epilogue(stub);

    emit_rare_paths(stub, &paths, program);
    emit(a, JMP, to(paths.done));
    stub_emit_program(stub, program);
}

static void stub_fini(struct stub *stub)
{
    strbuf_fini(&stub->program);
}

#define scoped_stub __attribute__((cleanup(stub_fini))) struct stub

static struct stub new_stub(struct stubs *stubs, const struct stub_request *request)
{
    return (struct stub){.a = &stubs->a,
                         .target = &stubs->target,
                         .request = request,
                         .unwind_rows = &stubs->unwind_rows};
}

static size_t find_after_thunk(struct stubs *stubs)
{
    if (!stubs->after_thunk) {
        stubs->after_thunk = stubs->a.code.length + 1;
        scoped_stub stub = new_stub(stubs, &(struct stub_request){0});
        stub_init(&stub, NULL, ACTION_EXIT);
        stub_emit_after_thunk(&stub);
    }
    return stubs->after_thunk - 1;
}

struct error *stubs_add(struct stubs *stubs, const struct stub_request *request, size_t *offset)
{
    struct assembler *a = &stubs->a;
    scoped_stub hit = new_stub(stubs, request);
    scoped_stub back = hit;
    scoped_stub diversion = hit;
    stub_init(&hit, request->on_hit, request->action);
    if (request->action == ACTION_ENTRY)
        stub_init(&back, request->on_return, ACTION_RETURN);

    scoped_strbuf key = {0};
    strbuf_add_bytes(&key, &request->is_mid_function, sizeof request->is_mid_function);
    strbuf_add_bytes(&key, &hit.stack_shift, sizeof hit.stack_shift);
    strbuf_add_bytes(&key, hit.program.bytes, hit.program.length);
    strbuf_add_bytes(&key, back.program.bytes, back.program.length);
    *offset = (uintptr_t)map_get_bytes(&stubs->offsets, key.bytes, key.length) - 1;
    if (*offset != SIZE_MAX)
        return NULL;

    if (request->flags & PROGRAM_DIVERTS)
        hit.on_thunk = diversion.on_thunk = find_after_thunk(stubs);
    if (request->on_jump)
        stub_init(&diversion, request->on_jump, ACTION_DIVERT);
    struct label on_return = new_label(a);
    bind_label(a, on_return);
    hit.on_return = a->code.length;
    if (request->action == ACTION_ENTRY)
        emit_return_stub(&back);
    *offset = a->code.length;
    if (request->action >= ACTION_EXIT && request->action <= ACTION_JUMP)
        stub_emit_exit(&hit);
    else
        emit_hit_stub(&hit, on_return, request->on_jump ? &diversion : NULL);
    TRY(assembler_finish(a));
    map_put_bytes(&stubs->offsets, key.bytes, key.length, (void *)(*offset + 1));
    return NULL;
}

const uint8_t *stubs_bytes(const struct stubs *stubs, size_t *size)
{
    *size = stubs->a.code.length;
    return (const uint8_t *)strbuf_text(&stubs->a.code);
}

const struct unwind_rows *stubs_unwind_rows(const struct stubs *stubs)
{
    return &stubs->unwind_rows;
}
