#include "arch/stubs.h"

#include "arch/x86_64/stub.h"
#include "base/map.h"

#include <string.h>

#define agent_field(name) qword(r11, offsetof(struct agent, name))
// r10 is the pool, moved on by as many lanes as come before the thread's.
#define lane_offset(name) offsetof(struct pool, lanes[0].name)
#define lane_field(name) qword(r10, lane_offset(name))
#define record_field(base, name) qword(base, offsetof(struct record, name))
#define record_id dword(r15, offsetof(struct record, id))

struct prelude {
    struct assembler a;
    struct site site;
    size_t jump_end; // the id follows it
};

struct stubs {
    struct stub_target target;
    struct assembler a;
    struct landmarks landmarks;
    struct map offsets;         // what a stub does -> its offset, plus one
    struct prelude preludes[2]; // by is_mid_function
};

static void assemble_prelude(struct prelude *prelude, bool is_mid_function, bool has_red_zone)
{
    struct assembler *a = &prelude->a;
    struct label resume = new_label(a);
    if (is_mid_function && has_red_zone)
        emit(a, LEA, rsp, qword(rsp, -RED_ZONE_BYTES));
    uint8_t deep_from = (uint8_t)a->code.length;
    emit(a, MOV, qword(rsp, SLOT_RAX), rax);
    emit(a, LEA, rax, address_of(resume));
    emit(a, JMP, to(resume));
    prelude->jump_end = a->code.length;
    assembler_data(a, &(uint32_t){0}, sizeof(uint32_t));
    bind_label(a, resume);
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    if (is_mid_function && has_red_zone)
        emit(a, LEA, rsp, qword(rsp, RED_ZONE_BYTES));
    prelude->site =
        (struct site){.prelude_size = (uint32_t)a->code.length,
                      .dip = {deep_from, (uint8_t)a->code.length, deep_from ? RED_ZONE_BYTES : 0}};
    error_free(assembler_finish(a)); // a fixed listing
}

struct stubs *stubs_new(const struct stub_target *target)
{
    struct stubs *stubs = xcalloc(1, sizeof *stubs);
    stubs->target = *target;
    assemble_prelude(&stubs->preludes[false], false, false);
    assemble_prelude(&stubs->preludes[true], true, !target->has_tiny_stacks);
    return stubs;
}

void stubs_free(struct stubs *stubs)
{
    assembler_fini(&stubs->a);
    assembler_fini(&stubs->preludes[false].a);
    assembler_fini(&stubs->preludes[true].a);
    landmarks_fini(&stubs->landmarks);
    map_fini(&stubs->offsets);
    free(stubs);
}

struct site stubs_describe_prelude(bool is_mid_function, bool has_tiny_stacks)
{
    struct prelude prelude = {0};
    assemble_prelude(&prelude, is_mid_function, !has_tiny_stacks);
    assembler_fini(&prelude.a);
    return prelude.site;
}

void stubs_write_prelude(const struct stubs *stubs, bool is_mid_function, int64_t distance,
                         uint32_t id, uint8_t *prelude)
{
    const struct prelude *model = &stubs->preludes[is_mid_function];
    int32_t displacement = (int32_t)(distance - (int64_t)model->jump_end);
    memcpy(prelude, model->a.code.bytes, model->a.code.length);
    memcpy(prelude + model->jump_end - sizeof displacement, &displacement, sizeof displacement);
    memcpy(prelude + model->jump_end, &id, sizeof id);
}

const struct expr *stubs_syscall_number(struct arena *arena)
{
    return expr_extend(arena, expr_register(arena, STUB_RAX), 32, false);
}

struct exits {
    struct label to_agent, interrupted, not_recording, done;
    struct label tail_call, has_record; // at an entry
};

static void emit_find_lane(struct assembler *a, const struct exits *exits)
{
    emit(a, MOV, rcx, agent_field(tid_offset));
    emit(a, TEST, rcx, rcx);
    emit(a, JZ, to(exits->to_agent));
    emit_with(a, FROM_FS, MOV, ecx, dword(rcx, 0));
    emit(a, IMUL, r10d, ecx, imm(sizeof(struct lane)));
    emit(a, AND, r10d, imm((POOL_LANES - 1) * sizeof(struct lane)));
    emit(a, ADD, r10, agent_field(pool));
    emit(a, ADD, rcx, agent_field(key_base));
    emit(a, CMP, rcx, lane_field(key));
    emit(a, JNZ, to(exits->to_agent));
    emit(a, CMP, word(r10, lane_offset(verdict)), imm(LANE_RECORDING));
    emit(a, JNZ, to(exits->not_recording));
}

// The first step of records_find(). It leaves the record in its slot.
static void emit_find_record(struct assembler *a, const struct exits *exits)
{
    emit(a, MOV, rax, rsp);
    emit(a, SHR, rax, imm(STACK_PAGE_BITS));
    emit(a, IMUL, edx, eax, imm(RECORD_HASH));
    emit(a, SHR, edx, imm(32 - RECORD_INDEX_BITS));
    emit(a, SHL, edx, imm(__builtin_ctz(sizeof(struct slot_page))));
    emit(a, ADD, rdx, agent_field(records));
    emit(a, CMP, rax, qword(rdx, offsetof(struct slot_page, page)));
    emit(a, JNZ, to(exits->to_agent));
    emit(a, MOV, rax, rsp);
    emit(a, AND, eax, imm(STACK_SLOT_MASK));
    emit(a, ADD, rax, qword(rdx, offsetof(struct slot_page, slots)));
    emit(a, MOV, rdx, qword(rax, 0));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(exits->to_agent));
    emit(a, CMP, record_field(rdx, on_return), imm(0));
    emit(a, JNZ, to(exits->to_agent));
    emit(a, MOV, qword(rsp, SLOT_RECORD), rdx);
}

// The three steps of abi/pool.h.
static void emit_event(struct stub *stub, const struct exits *exits)
{
    enum { RUBBISH_BYTES = 7, CACHE_LINE_BYTES = 64 };
    struct assembler *a = stub->a;
    const struct stub_target *target = stub->target;
    int64_t size = (int64_t)(sizeof(struct raw_event) + event_class_extent(stub->class).most);
    emit(a, RDTSC);
    emit(a, SHL, rdx, imm(32));
    emit(a, OR, rdx, rax);

    emit(a, MOV, rax, lane_field(cursor));
    emit(a, CMP, rax, imm((int64_t)target->buffer_bytes * target->buffer_count));
    emit(a, JNB, to(exits->to_agent));
    emit(a, LEA, ecx, qword(rax, size + RUBBISH_BYTES));
    emit(a, XOR, ecx, eax);
    emit(a, CMP, ecx, imm(target->buffer_bytes));
    emit(a, JNB, to(exits->to_agent));
    emit(a, MOV, rcx, imm(CURSOR_OPEN));
    emit(a, OR, rcx, rax);
    emit(a, CMPXCHG, lane_field(cursor), rcx);
    emit(a, JNZ, to(exits->to_agent));

    emit(a, ADD, rax, agent_field(buffers));
    for (int64_t ahead = 0; ahead < size; ahead += CACHE_LINE_BYTES)
        emit(a, PREFETCHW, byte(rax, BUFFER_PREFETCH_BYTES + ahead));
    emit(a, MOV, qword(rax, offsetof(struct raw_event, ticks)), rdx);
    if (stub->stack_shift)
        emit(a, LEA, rdx, qword(rsp, stub->stack_shift));
    emit(a, MOV, qword(rax, offsetof(struct raw_event, frame_and_size)),
         stub->stack_shift ? rdx : rsp);
    emit(a, MOV, word(rax, offsetof(struct raw_event, frame_and_size) + RAW_FRAME_BITS / 8),
         imm(size));
    emit(a, MOV, edx, stub->action == ACTION_RETURN ? record_id : dword(rsp, SLOT_ID));
    emit(a, MOV, dword(rax, offsetof(struct raw_event, id)), edx);
    stub_emit_capture(stub);

    emit(a, MOV, rax, rcx);
    emit(a, LEA, edx, qword(rcx, size));
    emit(a, CMPXCHG, lane_field(cursor), rdx);
    emit(a, JNZ, to(exits->interrupted));
}

static void emit_saves(struct assembler *a)
{
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);
    emit(a, MOV, qword(rsp, SLOT_RCX), rcx);
    emit(a, MOV, qword(rsp, SLOT_R10), r10);
    emit(a, MOV, qword(rsp, SLOT_R11), r11);
}

static void emit_restores(struct assembler *a)
{
    emit(a, MOV, rdx, qword(rsp, SLOT_RDX));
    emit(a, MOV, rcx, qword(rsp, SLOT_RCX));
    emit(a, MOV, r10, qword(rsp, SLOT_R10));
    emit(a, MOV, r11, qword(rsp, SLOT_R11));
}

// A return address that is already the thunk's means a tail call. Sets the zero flag if so.
static void emit_tail_call_test(struct assembler *a)
{
    emit(a, MOV, rax, agent_field(settings.thunk_return));
    emit(a, CMP, qword(rsp, 0), rax);
}

// Falls through once the event is recorded; the rare ways out come later, from emit_rare_paths().
static void emit_common_path(struct stub *stub, const struct exits *exits)
{
    struct assembler *a = stub->a;
    emit(a, MOV, r11, imm((int64_t)stub->target->agent_addr));
    if (!stub_can_capture(stub)) {
        emit(a, JMP, to(exits->to_agent));
        return;
    }
    emit_find_lane(a, exits);
    if (stub->action == ACTION_ENTRY) {
        emit_tail_call_test(a);
        emit(a, JZ, to(exits->tail_call));
        emit_find_record(a, exits);
        bind_label(a, exits->has_record);
    }
    emit_event(stub, exits);
}

// Ends after the agent's call, with its result in rax.
static void emit_rare_paths(struct stub *stub, const struct exits *exits, struct label program)
{
    struct assembler *a = stub->a;
    struct label call = new_label(a);
    if (stub->action == ACTION_ENTRY && stub_can_capture(stub)) {
        bind_label(a, exits->tail_call);
        emit(a, OR, dword(rsp, SLOT_ID), imm(RAW_TAIL_CALL));
        emit(a, MOV, qword(rsp, SLOT_RECORD), imm(0));
        emit(a, JMP, to(exits->has_record));
    }
    bind_label(a, exits->interrupted);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), ecx);
    emit(a, JMP, to(call));
    bind_label(a, exits->not_recording);
    if (stub->action != ACTION_RETURN) {
        emit(a, CMP, word(r10, lane_offset(verdict)), imm(LANE_MUTED));
        emit(a, JZ, to(exits->done));
    }
    bind_label(a, exits->to_agent);
    emit(a, MOV, dword(rsp, SLOT_INTERRUPTED), imm(0));
    bind_label(a, call);
    if (stub->action == ACTION_RETURN) {
        emit(a, MOV, edx, record_id);
        emit(a, MOV, dword(rsp, SLOT_ID), edx);
    } else if (stub->action == ACTION_ENTRY) {
        struct label is_call = new_label(a);
        emit_tail_call_test(a);
        emit(a, JNZ, to(is_call));
        emit(a, OR, dword(rsp, SLOT_ID), imm(RAW_TAIL_CALL));
        bind_label(a, is_call);
    }
    stub_emit_agent_call(stub, program);
}

static struct exits new_exits(struct assembler *a)
{
    return (struct exits){new_label(a), new_label(a), new_label(a),
                          new_label(a), new_label(a), new_label(a)};
}

static void emit_program(struct stub *stub, struct label program)
{
    assembler_align(stub->a, 64);
    bind_label(stub->a, program);
    assembler_data(stub->a, stub->program.bytes, stub->program.length);
    assembler_align(stub->a, 64);
}

// Says how to unwind from the next instruction on.
static void mark(struct stub *stub, enum frame_caller caller, enum frame_r15 r15_place,
                 int32_t offset)
{
    if (!stub)
        return;
    stub->frame = (struct frame){.caller = caller, .r15_place = r15_place};
    stub_rebase(stub, STUB_RSP, false, offset);
}

// Returns 0 from the hooked function, if the agent has done its work for it.
static void emit_early_return(struct stub *stub, const struct exits *exits)
{
    struct assembler *a = stub->a;
    emit(a, TEST, rax, rax);
    emit(a, JZ, to(exits->done));
    emit_restores(a);
    emit(a, XOR, eax, eax);
    emit(a, RET);
}

// Moves the return address into the record in rcx, and has the thunk call the rest of the prelude.
static void emit_divert_return(struct stub *stub, struct label on_return)
{
    struct assembler *a = stub->a;
    emit(a, MOV, rax, qword(rsp, 0));
    emit(a, MOV, record_field(rcx, return_address), rax);
    emit(a, MOV, record_field(rcx, caller_register), r15);
    emit(a, LEA, rax, address_of(on_return));
    emit(a, MOV, record_field(rcx, on_return), rax);
    emit(a, MOV, eax, dword(rsp, SLOT_ID));
    emit(a, INC, eax);
    emit(a, MOV, record_field(rcx, id), rax);
    emit(a, MOV, r15, rcx);
    mark(stub, CALLER_IN_SLOT, R15_IN_RECORD, 0);
    emit(a, MOV, rax, agent_field(settings.thunk));
    emit(a, MOV, qword(rsp, SLOT_THUNK), rax);
    emit_restores(a);
    emit(a, MOV, rax, qword(rsp, SLOT_RESUME));
    emit(a, ADD, rsp, imm(8));
    mark(stub, CALLER_IN_SLOT, R15_IN_RECORD, -8);
    emit(a, JMP, qword(rsp, SLOT_THUNK - 8));
    mark(stub, CALLER_IN_SLOT, R15_OWN, 0);
}

// The prelude has saved rax, and put in it the address at which to go on.
static void emit_hit_stub(struct stub *stub, struct label on_return)
{
    struct assembler *a = stub->a;
    struct exits exits = new_exits(a);
    struct label program = new_label(a), divert = new_label(a);
    mark(stub, CALLER_IN_RAX, R15_OWN, 0);
    emit(a, MOV, qword(rsp, SLOT_RESUME), rax);
    mark(stub, CALLER_IN_SLOT, R15_OWN, 0);
    emit_saves(a);
    emit(a, MOV, ecx, dword(rax, -(int)sizeof(uint32_t)));
    if (stub->request->is_mid_function) {
        emit(a, LAHF);
        emit(a, SETO, al);
        emit(a, MOV, word(rsp, SLOT_FLAGS), ax);
    }
    if (stub_can_filter(stub))
        stub_emit_filter(stub, exits.done);
    emit(a, MOV, dword(rsp, SLOT_ID), ecx);
    emit_common_path(stub, &exits);
    if (stub->action == ACTION_ENTRY) {
        emit(a, MOV, rcx, qword(rsp, SLOT_RECORD));
        bind_label(a, divert);
        emit(a, TEST, rcx, rcx);
        emit(a, JZ, to(exits.done));
        emit_divert_return(stub, on_return);
    }

    bind_label(a, exits.done);
    if (stub->request->is_mid_function)
        stub_emit_flags_restore(stub, rsp);
    emit_restores(a);
    emit(a, JMP, qword(rsp, SLOT_RESUME));

    emit_rare_paths(stub, &exits, program);
    if (stub->action == ACTION_ENTRY)
        emit(a, MOV, rcx, rax);
    if (stub->action == ACTION_ON_FIND_OBJECT)
        emit_early_return(stub, &exits);
    emit(a, JMP, to(stub->action == ACTION_ENTRY ? divert : exits.done));
    emit_program(stub, program);
}

void stub_emit_last_steps(struct assembler *a, struct stub *stub)
{
    emit(a, PUSH, record_field(r15, caller_register));
    mark(stub, CALLER_ON_STACK, R15_ON_TOP, 8);
    emit(a, MOV, record_field(r15, on_return), imm(0)); // another thread may take it from here on
    emit(a, POP, r15);
    mark(stub, CALLER_ON_STACK, R15_OWN, 0);
    emit(a, RET);
}

// The thunk comes here when the function has returned, with the record in r15.
static void emit_return_stub(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct exits exits = new_exits(a);
    struct label program = new_label(a);
    mark(stub, CALLER_IN_RECORD, R15_IN_RECORD, -8);
    emit(a, PUSH, record_field(r15, return_address));
    mark(stub, CALLER_ON_STACK, R15_IN_RECORD, 0);
    emit(a, MOV, qword(rsp, SLOT_RAX), rax);
    emit_saves(a);
    emit_common_path(stub, &exits);

    bind_label(a, exits.done);
    emit_restores(a);
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    stub_emit_last_steps(a, stub);

    mark(stub, CALLER_ON_STACK, R15_IN_RECORD, 0);
    emit_rare_paths(stub, &exits, program);
    emit(a, JMP, to(exits.done));
    emit_program(stub, program);
}

static void stub_fini(struct stub *stub)
{
    strbuf_fini(&stub->program);
}

struct error *stubs_add(struct stubs *stubs, const struct stub_request *request, size_t *offset)
{
    struct assembler *a = &stubs->a;
    __attribute__((cleanup(stub_fini))) struct stub hit = {
        .a = a, .target = &stubs->target, .request = request, .landmarks = &stubs->landmarks};
    __attribute__((cleanup(stub_fini))) struct stub back = hit;
    stub_init(&hit, request->on_hit, request->action);
    if (request->action == ACTION_ENTRY)
        stub_init(&back, request->on_return, ACTION_RETURN);

    scoped_strbuf key = {0};
    strbuf_add_bytes(&key, &request->is_mid_function, sizeof request->is_mid_function);
    strbuf_add_bytes(&key, hit.program.bytes, hit.program.length);
    strbuf_add_bytes(&key, back.program.bytes, back.program.length);
    *offset = (uintptr_t)map_get_bytes(&stubs->offsets, key.bytes, key.length) - 1;
    if (*offset != SIZE_MAX)
        return NULL;

    *offset = a->code.length;
    struct label on_return = new_label(a);
    emit_hit_stub(&hit, on_return);
    bind_label(a, on_return);
    if (request->action == ACTION_ENTRY)
        emit_return_stub(&back);
    TRY(assembler_finish(a));
    map_put_bytes(&stubs->offsets, key.bytes, key.length, (void *)(*offset + 1));
    return NULL;
}

const uint8_t *stubs_bytes(const struct stubs *stubs, size_t *size)
{
    *size = stubs->a.code.length;
    return (const uint8_t *)strbuf_text(&stubs->a.code);
}

const struct landmarks *stubs_landmarks(const struct stubs *stubs)
{
    return &stubs->landmarks;
}
