#include "arch/stubs.h"

#include "arch/x86_64/stub.h"
#include "base/map.h"

#include <string.h>

struct stubs {
    struct stub_target target;
    struct assembler a;
    struct unwind_rows unwind_rows;
    struct map offsets; // what a stub does -> its offset, plus one
    struct map bodies;  // the offset of a stub -> that of its body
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
    map_fini(&stubs->bodies);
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
    struct label general, recorded, to_agent, done;
    struct label unrecorded; // at an entry
    struct label filtered;   // counts the hit, and goes on there
    struct sequence sequence;
    struct tally_paths tally;
};

static bool is_exit(enum probe_role role)
{
    return role >= ROLE_EXIT && role <= ROLE_JUMP;
}

void stub_emit_first_saves(struct stub *stub)
{
    struct assembler *a = stub->a;
    stub->frame.caller = CALLER_IN_RAX;
    stub_rebase(stub, STUB_RSP, false, 0);
    if (stub->request->is_idle_outside)
        stub_emit_outside_test(stub);
    emit(a, MOV, qword(rsp, SLOT_RESUME), rax);
    stub->frame.caller = CALLER_IN_SLOT;
    stub_rebase(stub, STUB_RSP, false, 0);
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);
    emit(a, MOV, qword(rsp, SLOT_RCX), rcx);
}

// Assembly code may pass flags into a function, and out of it.
void stub_emit_flags_save(struct stub *stub)
{
    emit(stub->a, LAHF);
    emit(stub->a, SETO, al);
    emit(stub->a, MOV, word(rsp, SLOT_FLAGS), ax);
}

void stub_emit_prologue(struct stub *stub)
{
    struct assembler *a = stub->a;
    stub_emit_first_saves(stub);
    emit(a, MOV, qword(rsp, SLOT_R10), r10);
    emit(a, MOV, qword(rsp, SLOT_R11), r11);
    if (!is_exit(stub->role)) {
        emit(a, MOV, eax, dword(rax, SITE_ID));
        emit(a, MOV, dword(rsp, SLOT_ID), eax);
    }
    stub_emit_flags_save(stub);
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
    program->flags |=
        stub->records == RECORDS_CAPTURE || stub->records == RECORDS_TALLY ? PROGRAM_GENERATED : 0;
    program->on_return = (int32_t)(stub->on_return - a->code.length);
    program->on_thunk = (int32_t)(stub->on_thunk - a->code.length);
    if (program->tally && stub->role == ROLE_ENTRY)
        stub_program_tally(stub)->on_return = (int32_t)(stub->return_program - a->code.length);
    stub->own_program = a->code.length;
    assembler_data(a, stub->program.bytes, stub->program.length);
    assembler_align(a, 64);
}

// The commonest case, in a straight line: the thread has restartable sequences, and an entry finds
// a free record by its shortcut. It falls through once the event is recorded.
static void emit_common_path(struct stub *stub, struct stub_paths *paths)
{
    struct assembler *a = stub->a;
    if (stub->records || stub_tests_scope(stub))
        stub_emit_find_thread_buffer(stub, paths->to_agent);
    if (stub_tests_scope(stub))
        stub_emit_scope_test(stub, paths->unrecorded, paths->to_agent);
    if (!stub->records) {
        emit(a, JMP, to(paths->to_agent));
        return;
    }
    if (stub->records == RECORDS_TALLY) {
        emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_ENABLED));
        emit(a, JNZ, to(paths->general));
        paths->tally = stub_emit_tally(stub, paths->to_agent);
        return;
    }
    if (!stub_uses_sequence(stub)) {
        emit(a, JMP, to(paths->general));
        return;
    }
    _Static_assert(offsetof(struct thread_buffer, restarts) ==
                       offsetof(struct thread_buffer, state) + 2,
                   "one comparison covers the state, the sharing and this");
    emit(a, CMP, dword(r10, thread_buffer_offset(state)), imm(THREAD_ENABLED | RESTARTS_YES << 16));
    emit(a, JNZ, to(paths->general));
    if (stub->role == ROLE_ENTRY)
        stub_emit_find_free(stub, paths->general);
    paths->sequence = stub_emit_sequence(stub, paths->general);
}

// It goes on at `recorded` or `done`.
static void emit_with_swaps(struct stub *stub, const struct stub_paths *paths, struct label call)
{
    struct assembler *a = stub->a;
    struct label interrupted = new_label(a);
    if (stub->role == ROLE_ENTRY)
        stub_emit_find_for_entry(stub, paths->to_agent);
    stub_emit_swaps(stub, paths->to_agent, interrupted);
    if (stub->role == ROLE_ENTRY) {
        emit(a, CMP, qword(rsp, SLOT_RECORD), imm(0));
        emit(a, JNZ, to(paths->recorded));
    }
    emit(a, JMP, to(paths->done));

    bind_label(a, interrupted);
    emit(a, MOV, eax, dword(rsp, SLOT_CURSOR));
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), eax);
    emit(a, JMP, to(call));
}

// All else that generated code can record. It falls through for a thread that records nothing.
static void emit_general_path(struct stub *stub, const struct stub_paths *paths, struct label call)
{
    struct assembler *a = stub->a;
    struct label not_recording = new_label(a);
    if (stub_uses_sequence(stub))
        stub_emit_sequence_exits(stub, paths->sequence, paths->filtered, paths->general);
    if (stub->records == RECORDS_TALLY)
        stub_emit_tally_exits(stub, &paths->tally, paths->to_agent);
    bind_label(a, paths->general);
    emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_ENABLED));
    emit(a, JNZ, to(not_recording));
    if (stub->records == RECORDS_CAPTURE)
        emit_with_swaps(stub, paths, call);
    else
        emit(a, JMP, to(paths->to_agent));
    bind_label(a, not_recording);
    if (stub->role != ROLE_RETURN) {
        emit(a, CMP, word(r10, thread_buffer_offset(state)), imm(THREAD_DISABLED));
        emit(a, JNZ, to(paths->to_agent));
    }
}

// It comes just before `unrecorded`, and what falls into it goes straight there.
static void emit_filtered_path(struct stub *stub, const struct stub_paths *paths)
{
    struct assembler *a = stub->a;
    // The filter of a hook is none of the user's. With tiny stacks, a rejected entry goes on to the
    // agent, which counts it.
    if (!stub->class || !stub->class->filter || stub->role == ROLE_RETURN ||
        stub->role == ROLE_ON_SYSCALL ||
        (stub->role == ROLE_ENTRY && stub->target->has_tiny_stacks)) {
        bind_label(a, paths->filtered);
        return;
    }
    struct label no_vtid = new_label(a);
    emit(a, JMP, to(paths->unrecorded));
    bind_label(a, no_vtid);
    stub_emit_locked_rejection(stub, paths->unrecorded);
    bind_label(a, paths->filtered);
    stub_emit_rejection(stub, no_vtid);
}

// Ends after the agent's call, with its result in rax. At `call`, SLOT_INTERRUPTED is set.
static void emit_agent_path(struct stub *stub, const struct stub_paths *paths, struct label call,
                            struct label program)
{
    struct assembler *a = stub->a;
    bind_label(a, paths->to_agent);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
    bind_label(a, call);
    if (stub->role == ROLE_RETURN) {
        stub_emit_id(stub, eax);
        emit(a, MOV, dword(rsp, SLOT_ID), eax);
    }
    stub_emit_agent_call(stub, program);
}

// It ends in the same way.
static void emit_rare_paths(struct stub *stub, const struct stub_paths *paths, struct label program)
{
    struct assembler *a = stub->a;
    struct label call = new_label(a);
    if (stub->records)
        emit_general_path(stub, paths, call);
    emit_filtered_path(stub, paths);
    bind_label(a, paths->unrecorded);
    if (stub->role == ROLE_ENTRY || stub->role == ROLE_SILENT_ENTRY)
        stub_emit_silent_entry(stub, paths->done);
    else if (stub->role != ROLE_RETURN)
        emit(a, JMP, to(paths->done));
    emit_agent_path(stub, paths, call, program);
}

static struct stub_paths new_paths(struct assembler *a)
{
    return (struct stub_paths){new_label(a),
                               new_label(a),
                               new_label(a),
                               new_label(a),
                               .unrecorded = new_label(a),
                               .filtered = new_label(a)};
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
    if (stub->records == RECORDS_TALLY && stub->role == ROLE_EVENT && !stub->class->filter &&
        !stub_tests_scope(stub))
        stub_emit_count(stub);
    stub_emit_prologue(stub);
    stub->body = a->code.length;
    stub_emit_caller_test(stub, stub->role == ROLE_ENTRY ? paths.unrecorded : paths.done);
    if (stub_can_filter(stub))
        stub_emit_filter(stub, paths.filtered);
    if (stub->role == ROLE_SILENT_ENTRY)
        emit(a, JMP, to(paths.unrecorded));
    else
        emit_common_path(stub, &paths);
    bind_label(a, paths.recorded);
    if (stub->role == ROLE_ENTRY && stub->records)
        stub_emit_open(stub, on_return);

    bind_label(a, paths.done);
    if (diversion) {
        diversion->frame = stub->frame;
        emit(a, MOV, dword(rsp, SLOT_ID), imm(stub->request->jump_id));
        emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
        stub_emit_agent_call(diversion, diverting);
    }
    stub_emit_epilogue(stub);

    emit_rare_paths(stub, &paths, program);
    if (stub->role == ROLE_ON_FIND_OBJECT)
        emit_early_return(stub, &paths);
    emit(a, JMP, to(paths.done));
    stub_emit_program(stub, program);
    if (diversion)
        stub_emit_program(diversion, diverting);
}

// An exit's stub comes here, with the record in its slot.
static void emit_return_stub(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct stub_paths paths = new_paths(a);
    struct label program = new_label(a);
    stub->frame.caller = CALLER_IN_SLOT;
    stub_rebase(stub, STUB_RSP, false, 0);
    // The call may be one of an earlier session's.
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    if (stub->records == RECORDS_TALLY) {
        stub_emit_tally_return(stub, paths.done);
        emit_agent_path(stub, &paths, new_label(a), program);
    } else {
        stub_emit_failure_test(stub, paths.to_agent);
        emit_common_path(stub, &paths);
        bind_label(a, paths.done);
        stub_emit_epilogue(stub);
        emit_rare_paths(stub, &paths, program);
    }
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
        stub_init(&stub, NULL, ROLE_EXIT);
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
    if (request->span)
        stub_init_span(&hit);
    else
        stub_init(&hit, request->on_hit, request->role);
    if (request->role == ROLE_ENTRY)
        stub_init(&back, request->on_return, ROLE_RETURN);

    scoped_strbuf key = {0};
    strbuf_add_bytes(&key, &request->is_mid_function, sizeof request->is_mid_function);
    strbuf_add_char(&key, request->import ? 'i' : 'f');
    strbuf_add_bytes(&key, &request->is_idle_outside, sizeof request->is_idle_outside);
    strbuf_add_bytes(&key, &hit.stack_shift, sizeof hit.stack_shift);
    strbuf_add_bytes(&key, hit.program.bytes, hit.program.length);
    strbuf_add_bytes(&key, back.program.bytes, back.program.length);
    *offset = (uintptr_t)map_get_bytes(&stubs->offsets, key.bytes, key.length) - 1;
    if (*offset != SIZE_MAX)
        return NULL;

    if (request->flags & PROGRAM_DIVERTS)
        hit.on_thunk = diversion.on_thunk = find_after_thunk(stubs);
    if (request->on_jump)
        stub_init(&diversion, request->on_jump, ROLE_DIVERT);
    struct label on_return = new_label(a);
    bind_label(a, on_return);
    hit.on_return = a->code.length;
    if (request->role == ROLE_ENTRY)
        emit_return_stub(&back);
    hit.return_program = back.own_program;
    *offset = a->code.length;
    if (is_exit(request->role))
        stub_emit_exit(&hit);
    else
        emit_hit_stub(&hit, on_return, request->on_jump ? &diversion : NULL);
    TRY(assembler_finish(a));
    map_put_bytes(&stubs->offsets, key.bytes, key.length, (void *)(*offset + 1));
    if (hit.body)
        map_put(&stubs->bodies, *offset, (void *)hit.body);
    return NULL;
}

size_t stubs_find_body(const struct stubs *stubs, size_t offset)
{
    return (uintptr_t)map_get(&stubs->bodies, offset);
}

struct error *stubs_add_router(struct stubs *stubs, const struct stub_request *request,
                               struct stub_routes *routes, struct stub_route otherwise,
                               size_t *offset)
{
    // The stubs that it leads to may have work outside any scope.
    struct stub_request own = *request;
    own.is_idle_outside = false;
    scoped_stub stub = new_stub(stubs, &own);
    stub_init(&stub, NULL, ROLE_SILENT_ENTRY);
    *offset = stubs->a.code.length;
    stub_emit_router(&stub, routes, otherwise);
    return assembler_finish(&stubs->a);
}

size_t stubs_size(const struct stubs *stubs)
{
    return stubs->a.code.length;
}

void stubs_write(const struct stubs *stubs, uint64_t remote_addr, uint8_t *bytes)
{
    assembler_copy(&stubs->a, remote_addr, bytes);
}

const struct unwind_rows *stubs_unwind_rows(const struct stubs *stubs)
{
    return &stubs->unwind_rows;
}
