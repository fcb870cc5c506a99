// A prelude saves rax, puts in it the address at which to go on, and jumps to its stub. What
// differs between the sites that share the stub lies just before that address.
#include "arch/x86_64/instruction.h"
#include "arch/x86_64/stub.h"

#include <pthread.h>
#include <string.h>

struct prelude {
    uint8_t bytes[96];
    uint8_t size, deep_from;
    uint8_t target_end;     // of the distance to a jump's target or slot, or 0
    uint8_t return_ends[2]; // of the distances to a call's return address, or 0
    uint8_t jump_end, resume;
};

// Loads where the jump leads into rax, whose own value is still there.
static void emit_destination(struct assembler *a, const struct function_exit *jump, int32_t shift)
{
    if (jump->kind == EXIT_REGISTER) {
        emit(a, MOV, rax, reg((ZydisRegister)jump->target));
    } else if (jump->kind == EXIT_SLOT) {
        emit(a, MOV, rax, qword(reg(ZYDIS_REGISTER_RIP), 0));
    } else if (jump->kind == EXIT_COMPUTED) {
        struct full_instruction full;
        instruction_expand(&(struct instruction){.bytes = jump->bytes, .size = jump->size}, &full);
        const ZydisDecodedOperand *from = &full.operands[0];
        int64_t offset = from->mem.disp.value + (from->mem.base == ZYDIS_REGISTER_RSP ? shift : 0);
        emit(a, MOV, rax,
             from->type == ZYDIS_OPERAND_TYPE_REGISTER
                 ? reg(from->reg.value)
                 : indexed(qword(reg(from->mem.base), offset), reg(from->mem.index),
                           from->mem.scale));
    } else {
        emit(a, LEA, rax, qword(reg(ZYDIS_REGISTER_RIP), 0));
    }
}

// The condition under which the exit is not taken, or -1.
static int staying_condition(const struct function_exit *jump)
{
    struct instruction instruction;
    if (!jump || !instruction_decode(jump->bytes, jump->size, jump->address, &instruction))
        return -1;
    int condition = instruction_condition(&instruction);
    return condition < 0 || jump->kind == EXIT_FALL ? condition : condition ^ 1;
}

// What makes one prelude differ from another.
struct prelude_shape {
    bool has_red_zone, has_callee;
    // At a call, the prelude first pushes the return address, so that the stub finds the stack as
    // the callee will.
    bool is_at_call;
    bool may_divert;
    const struct function_exit *jump;
};

static int32_t depth_of(struct prelude_shape shape)
{
    return shape.is_at_call ? (int32_t)sizeof(uint64_t) : shape.has_red_zone ? RED_ZONE_BYTES : 0;
}

// The call would push its return address over the thunk's, so a diverted one is made by a jump.
static void emit_diverted_call(struct assembler *a, struct prelude *prelude)
{
    struct label undiverted = new_label(a);
    emit(a, LEA, rax, qword(reg(ZYDIS_REGISTER_RIP), 0));
    prelude->return_ends[1] = (uint8_t)a->code.length;
    emit(a, CMP, rax, qword(rsp, 0));
    emit(a, JZ, to(undiverted));
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    emit(a, JMP, qword(rsp, SLOT_DESTINATION));
    bind_label(a, undiverted);
}

static struct prelude assemble(struct prelude_shape shape)
{
    const struct function_exit *jump = shape.jump;
    int32_t shift = depth_of(shape);
    struct prelude prelude = {0};
    scoped_assembler code = {0};
    struct assembler *a = &code;
    struct label resume = new_label(a);
    int condition = staying_condition(jump);
    if (condition >= 0)
        assembler_data(a, (uint8_t[]){(uint8_t)(OPCODE_JCC_SHORT | condition), 0}, SHORT_JUMP_SIZE);
    if (shift)
        emit(a, LEA, rsp, qword(rsp, -shift));
    prelude.deep_from = (uint8_t)a->code.length;
    emit(a, MOV, qword(rsp, SLOT_RAX), rax);
    if (shape.is_at_call) {
        emit(a, LEA, rax, qword(reg(ZYDIS_REGISTER_RIP), 0));
        prelude.return_ends[0] = (uint8_t)a->code.length;
        emit(a, MOV, qword(rsp, 0), rax);
    }
    if (jump) {
        emit_destination(a, jump, shift);
        prelude.target_end =
            exit_is_direct(jump) || jump->kind == EXIT_SLOT ? (uint8_t)a->code.length : 0;
        emit(a, MOV, qword(rsp, SLOT_DESTINATION), rax);
    }
    emit(a, LEA, rax, address_of(resume));
    emit(a, JMP, to(resume));
    prelude.jump_end = (uint8_t)a->code.length;
    assembler_data(a, (uint32_t[3]){0},
                   jump               ? -SITE_INSIDE_START
                   : shape.has_callee ? -SITE_CALLEE
                                      : -SITE_ID);
    prelude.resume = (uint8_t)a->code.length;
    bind_label(a, resume);
    if (shape.may_divert)
        emit_diverted_call(a, &prelude);
    emit(a, MOV, rax, qword(rsp, SLOT_RAX));
    if (shift)
        emit(a, LEA, rsp, qword(rsp, shift));
    error_free(assembler_finish(a)); // what was decoded can be encoded
    prelude.size = (uint8_t)a->code.length;
    memcpy(prelude.bytes, a->code.bytes, prelude.size);
    if (condition >= 0)
        prelude.bytes[1] = (uint8_t)(prelude.size - SHORT_JUMP_SIZE);
    return prelude;
}

static struct prelude plain_preludes[2][2]; // by `has_red_zone` and `has_callee`

static void assemble_plain(void)
{
    for (int i = 0; i < 4; i++)
        plain_preludes[i / 2][i % 2] =
            assemble((struct prelude_shape){.has_red_zone = i / 2, .has_callee = i % 2});
}

static struct prelude_shape shape_of(const struct stub_request *request)
{
    bool is_at_call = request->import && request->import->is_call;
    return (struct prelude_shape){stub_spares_red_zone(request),
                                  stub_knows_callee(request) || request->routes, is_at_call,
                                  is_at_call && request->role == ROLE_JUMP, request->jump};
}

static struct prelude find_prelude(struct prelude_shape shape)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, assemble_plain);
    return shape.jump || shape.is_at_call ? assemble(shape)
                                          : plain_preludes[shape.has_red_zone][shape.has_callee];
}

void stubs_describe_prelude(struct site *site, const struct stub_request *request)
{
    if (request->choice)
        return;
    struct prelude_shape shape = shape_of(request);
    struct prelude prelude = find_prelude(shape);
    site->prelude_size = prelude.size;
    site->dip.from = prelude.deep_from;
    site->dip.to = prelude.size;
    site->dip.depth = (uint8_t)depth_of(shape);
}

static void put_word(uint8_t *end, uint64_t value)
{
    memcpy(end - sizeof(uint32_t), &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

void stubs_write_prelude(const struct stub_target *target, const struct stub_request *request,
                         uint64_t remote_addr, uint64_t stub_addr, uint32_t id, uint8_t *bytes)
{
    if (request->choice)
        return;
    const struct function_exit *jump = request->jump;
    struct prelude_shape shape = shape_of(request);
    struct prelude prelude = find_prelude(shape);
    memcpy(bytes, prelude.bytes, prelude.size);
    put_word(bytes + prelude.jump_end, stub_addr - (remote_addr + prelude.jump_end));
    uint8_t *resume = bytes + prelude.resume;
    put_word(resume + SITE_ID + sizeof(uint32_t), id);
    const struct import_use *import = request->import;
    if (shape.has_callee)
        put_word(resume + SITE_CALLEE + sizeof(uint32_t),
                 target->bias + (import ? import->jump.target : request->address) -
                     (remote_addr + prelude.resume));
    for (size_t i = 0; import && i < COUNT_OF(prelude.return_ends); i++)
        if (prelude.return_ends[i])
            put_word(bytes + prelude.return_ends[i], target->bias + import->jump.address +
                                                         import->jump.size -
                                                         (remote_addr + prelude.return_ends[i]));
    if (prelude.target_end) {
        put_word(bytes + prelude.target_end,
                 target->bias + jump->target - (remote_addr + prelude.target_end));
    } else if (jump && jump->end > jump->start) {
        // A jump to its own start is a call.
        put_word(resume + SITE_INSIDE_START + sizeof(uint32_t),
                 target->bias + jump->start + 1 - (remote_addr + prelude.resume));
        put_word(resume + SITE_INSIDE_SIZE + sizeof(uint32_t), jump->end - jump->start - 1);
    }
}
