// Machine code for the filters and payloads that need no more than registers and the stack.
#include "arch/x86_64/stub.h"

enum { TEMPORARIES = 6, LARGEST_PAYLOAD_BYTES = 256 };

static const struct {
    enum expr_op op;
    ZydisMnemonic mnemonic;
    ZydisMnemonic unless; // for a comparison: the branch that is taken if it is false
    ZydisMnemonic set;
} operations[] = {
    {EXPR_ADD, ZYDIS_MNEMONIC_ADD, 0, 0},
    {EXPR_SUBTRACT, ZYDIS_MNEMONIC_SUB, 0, 0},
    {EXPR_AND, ZYDIS_MNEMONIC_AND, 0, 0},
    {EXPR_OR, ZYDIS_MNEMONIC_OR, 0, 0},
    {EXPR_XOR, ZYDIS_MNEMONIC_XOR, 0, 0},
    {EXPR_SHIFT_LEFT, ZYDIS_MNEMONIC_SHL, 0, 0},
    {EXPR_SHIFT_RIGHT, ZYDIS_MNEMONIC_SHR, 0, 0},
    {EXPR_SHIFT_RIGHT_SIGNED, ZYDIS_MNEMONIC_SAR, 0, 0},
    {EXPR_EQUAL, ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_JNZ, ZYDIS_MNEMONIC_SETZ},
    {EXPR_LESS, ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_JNB, ZYDIS_MNEMONIC_SETB},
    {EXPR_LESS_SIGNED, ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_JNL, ZYDIS_MNEMONIC_SETL},
};

static int find_operation(enum expr_op op)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].op == op)
            return (int)i;
    return -1;
}

static bool is_small_constant(const struct expr *expr)
{
    return expr->op == EXPR_CONSTANT && (int64_t)expr->value == (int32_t)expr->value;
}

static bool can_emit(const struct expr *expr, int temporaries)
{
    switch (expr->op) {
    case EXPR_CONSTANT:
        return true;
    case EXPR_REGISTER:
        return expr->size == 0 && expr->value < STUB_ST0 && expr->value != STUB_RIP;
    case EXPR_SIGN_EXTEND:
    case EXPR_ZERO_EXTEND:
    case EXPR_NOT:
        return can_emit(expr->a, temporaries);
    case EXPR_BOTH:
    case EXPR_EITHER:
        return can_emit(expr->a, temporaries) && can_emit(expr->b, temporaries);
    case EXPR_SHIFT_LEFT:
    case EXPR_SHIFT_RIGHT:
    case EXPR_SHIFT_RIGHT_SIGNED:
        return is_small_constant(expr->b) && expr->b->value < 64 && can_emit(expr->a, temporaries);
    default:
        if (find_operation(expr->op) < 0)
            return false;
        if (is_small_constant(expr->b))
            return can_emit(expr->a, temporaries);
        return temporaries > 0 && can_emit(expr->b, temporaries) &&
               can_emit(expr->a, temporaries - 1);
    }
}

static void emit_value(struct stub *stub, const struct expr *expr, int slot);

static void emit_operation(struct stub *stub, const struct expr *expr, int slot)
{
    struct assembler *a = stub->a;
    struct operand right = imm((int64_t)expr->b->value);
    if (!is_small_constant(expr->b)) {
        right = qword(rsp, slot);
        emit_value(stub, expr->b, slot);
        emit(a, MOV, right, rdx);
        slot -= 8;
    }
    emit_value(stub, expr->a, slot);
    assembler_emit(a, 0, operations[find_operation(expr->op)].mnemonic,
                   (struct operand[]){rdx, right}, 2);
}

// Goes to `target` if `expr` is `wanted`, and falls through if not.
static void emit_branch(struct stub *stub, const struct expr *expr, bool wanted,
                        struct label target, int slot)
{
    struct assembler *a = stub->a;
    int row = find_operation(expr->op);
    if (expr->op == EXPR_NOT) {
        emit_branch(stub, expr->a, !wanted, target, slot);
    } else if (expr->op == EXPR_BOTH || expr->op == EXPR_EITHER) {
        bool decisive = expr->op == EXPR_EITHER;
        struct label decided = new_label(a);
        emit_branch(stub, expr->a, decisive, decisive == wanted ? target : decided, slot);
        emit_branch(stub, expr->b, wanted, target, slot);
        bind_label(a, decided);
    } else if (row >= 0 && operations[row].unless && !wanted) {
        emit_operation(stub, expr, slot);
        assembler_emit(a, 0, operations[row].unless, (struct operand[]){to(target)}, 1);
    } else {
        emit_value(stub, expr, slot);
        emit(a, TEST, rdx, rdx);
        assembler_emit(a, 0, wanted ? ZYDIS_MNEMONIC_JNZ : ZYDIS_MNEMONIC_JZ,
                       (struct operand[]){to(target)}, 1);
    }
}

void stub_emit_register(struct stub *stub, unsigned number)
{
    struct assembler *a = stub->a;
    if (number == STUB_RSP)
        emit(a, LEA, rdx, qword(rsp, stub->stack_shift));
    else if (number < STUB_GENERAL_COUNT)
        emit(a, MOV, rdx, stub_general(number, rsp));
    else
        emit(a, MOVQ, rdx, reg(ZYDIS_REGISTER_XMM0 + number - STUB_XMM0));
}

static void emit_truth(struct stub *stub, const struct expr *expr, int slot)
{
    struct assembler *a = stub->a;
    struct label is_false = new_label(a), done = new_label(a);
    emit_branch(stub, expr, false, is_false, slot);
    emit(a, MOV, edx, imm(1));
    emit(a, JMP, to(done));
    bind_label(a, is_false);
    emit(a, XOR, edx, edx);
    bind_label(a, done);
}

// Into rdx, with the temporaries from `slot` down.
static void emit_value(struct stub *stub, const struct expr *expr, int slot)
{
    struct assembler *a = stub->a;
    switch (expr->op) {
    case EXPR_CONSTANT:
        emit(a, MOV, rdx, imm((int64_t)expr->value));
        break;
    case EXPR_REGISTER:
        stub_emit_register(stub, (unsigned)expr->value);
        break;
    case EXPR_SIGN_EXTEND:
    case EXPR_ZERO_EXTEND:
        emit_value(stub, expr->a, slot);
        emit(a, SHL, rdx, imm((int64_t)(64 - expr->value) % 64));
        assembler_emit(a, 0, expr->op == EXPR_SIGN_EXTEND ? ZYDIS_MNEMONIC_SAR : ZYDIS_MNEMONIC_SHR,
                       (struct operand[]){rdx, imm((int64_t)(64 - expr->value) % 64)}, 2);
        break;
    case EXPR_NOT:
    case EXPR_BOTH:
    case EXPR_EITHER:
        emit_truth(stub, expr, slot);
        break;
    default:
        emit_operation(stub, expr, slot);
        if (operations[find_operation(expr->op)].set) {
            assembler_emit(a, 0, operations[find_operation(expr->op)].set, (struct operand[]){dl},
                           1);
            emit(a, MOVZX, edx, dl);
        }
        break;
    }
}

bool stub_can_filter(const struct stub *stub)
{
    return stub->class && stub->class->filter && stub->role != ROLE_RETURN &&
           can_emit(stub->class->filter, TEMPORARIES);
}

void stub_emit_filter(struct stub *stub, struct label rejected)
{
    emit_branch(stub, stub->class->filter, false, rejected, SLOT_FIRST_TEMPORARY);
}

// The condition, or the start of it, that generated code can test; NULL if there is none.
static const struct expr *necessary_part(const struct expr *condition)
{
    return can_emit(condition, TEMPORARIES) ? condition
           : condition->op == EXPR_BOTH     ? necessary_part(condition->a)
                                            : NULL;
}

// "If the call has failed, errno, and else 0" is 0 here: see stub_emit_failure_test().
static const struct expr *failure_of(const struct field *field)
{
    const struct expr *bits = field->role == FIELD_ERRNO ? field->place.pieces->value : NULL;
    return bits && bits->op == EXPR_SELECT && necessary_part(bits->a) ? bits : NULL;
}

void stub_emit_failure_test(struct stub *stub, struct label failed)
{
    for (uint32_t i = 0; stub->records == RECORDS_CAPTURE && i < stub->class->field_count; i++)
        if (failure_of(&stub->class->fields[i]))
            emit_branch(stub, necessary_part(failure_of(&stub->class->fields[i])->a), true, failed,
                        SLOT_FIRST_TEMPORARY);
}

// A run of an object's bytes on its way into the payload. Without a stub, nothing is emitted.
struct copy {
    struct stub *stub;
    const struct place *place;
    size_t payload_offset;
};

static const struct piece *piece_at(const struct place *place, size_t offset)
{
    for (uint32_t i = 0; i < place->piece_count; i++)
        if (offset - place->pieces[i].offset < place->pieces[i].size)
            return &place->pieces[i];
    return NULL;
}

static bool is_untouched_register(const struct expr *expr)
{
    return expr->op == EXPR_REGISTER && expr->value < STUB_GENERAL_COUNT &&
           expr->value != STUB_RSP &&
           stub_general((unsigned)expr->value, rsp).encoded.type == ZYDIS_OPERAND_TYPE_REGISTER;
}

// Gets up to `size` bytes into a register, and returns how many; 0 if it can't.
static size_t load(const struct copy *copy, size_t offset, size_t size, struct operand *holder)
{
    struct stub *stub = copy->stub;
    *holder = rdx;
    if (copy->place->kind == PLACE_STACK) {
        size = size >= 8 ? 8 : size >= 4 ? 4 : 1;
        if (!stub)
            return size;
        struct operand source = sized(
            (uint16_t)size, rsp, stub->stack_shift + copy->place->stack_offset + (int64_t)offset);
        if (size == 1)
            emit(stub->a, MOVZX, edx, source);
        else
            emit(stub->a, MOV, size == 8 ? rdx : edx, source);
        return size;
    }
    const struct piece *piece =
        copy->place->kind == PLACE_PIECES ? piece_at(copy->place, offset) : NULL;
    if (!piece || !can_emit(piece->value, TEMPORARIES))
        return 0;
    size_t skipped = offset - piece->offset;
    if (!skipped && is_untouched_register(piece->value))
        *holder = stub_general((unsigned)piece->value->value, rsp);
    else if (stub)
        emit_value(stub, piece->value, SLOT_FIRST_TEMPORARY);
    if (stub && skipped)
        emit(stub->a, SHR, rdx, imm((int64_t)skipped * 8));
    return size < piece->size - skipped ? size : piece->size - skipped;
}

static bool copy_value(struct copy *copy, const struct layout *layout, size_t offset)
{
    if (layout_is_verbatim(layout)) {
        for (size_t end = offset + layout_extent(layout).least, size; offset < end;
             offset += size) {
            struct operand holder;
            size = load(copy, offset, end - offset, &holder);
            if (!size)
                return false;
            if (copy->stub)
                emit(copy->stub->a, MOV,
                     qword(rcx, sizeof(struct raw_event) + copy->payload_offset), holder);
            copy->payload_offset += size;
        }
        return true;
    }
    for (uint32_t i = 0; layout->kind == LAYOUT_STRUCT && i < layout->count; i++) {
        const struct member *member = &layout->members[i];
        if (member->bit_count || !copy_value(copy, member->layout, offset + member->offset))
            return false;
    }
    return layout->kind == LAYOUT_STRUCT;
}

static bool copy_fields(const struct event_class *class, struct stub *stub)
{
    struct copy copy = {.stub = stub};
    for (uint32_t i = 0; i < class->field_count; i++) {
        const struct expr *failure = failure_of(&class->fields[i]);
        struct piece zero = {failure ? failure->c : NULL, 0, sizeof(int)};
        struct place succeeded = {.kind = PLACE_PIECES, .pieces = &zero, .piece_count = 1};
        copy.place = failure ? &succeeded : &class->fields[i].place;
        if (class->fields[i].is_checked || !copy_value(&copy, class->fields[i].layout, 0))
            return false;
    }
    return true;
}

static bool is_errno(const struct expr *expr)
{
    return expr->op == EXPR_CONTEXT && expr->value == CONTEXT_ERRNO;
}

static bool can_save(const struct stub *stub, const struct expr *expr)
{
    return stub->role == ROLE_ENTRY && !stub->request->span &&
           (is_errno(expr) || can_emit(expr, TEMPORARIES));
}

// Into rdx, and its state into ecx. The thread has a thread pointer, as its buffer was found by it.
static void emit_errno(struct stub *stub)
{
    struct assembler *a = stub->a;
    struct label done = new_label(a);
    emit(a, MOV, ecx, imm(VALUE_UNAVAILABLE));
    emit(a, MOV, rdx, imm((int64_t)stub->target->agent_addr));
    emit(a, MOV, rdx, qword(rdx, offsetof(struct agent, settings.errno_offset)));
    emit(a, TEST, rdx, rdx);
    emit(a, JZ, to(done));
    emit_with(a, FROM_FS, MOVSXD, rdx, dword(rdx, 0));
    emit(a, MOV, ecx, imm(VALUE_OK));
    bind_label(a, done);
}

void stub_emit_saves(struct stub *stub)
{
    struct assembler *a = stub->a;
    for (int i = 0; i < MAX_SAVED_VALUES && stub->class->saved[i]; i++) {
        if (is_errno(stub->class->saved[i])) {
            emit_errno(stub);
        } else {
            emit_value(stub, stub->class->saved[i], SLOT_FIRST_TEMPORARY);
            emit(a, MOV, ecx, imm(VALUE_OK));
        }
        emit(a, MOV, rax, qword(rsp, SLOT_RECORD));
        emit(a, MOV, record_field(rax, saved[i]), rdx);
        emit(a, MOV, sized(1, rax, (int64_t)offsetof(struct return_record, saved_states[i])), cl);
    }
}

bool stub_may_record(const struct stub *stub)
{
    const struct event_class *class = stub->class;
    for (int i = 0; class && i < MAX_SAVED_VALUES; i++)
        if (class->saved[i] && !can_save(stub, class->saved[i]))
            return false;
    return stub->role <= ROLE_RETURN && class &&
           (event_class_actions(class) & ~(uint32_t)ACTION_TEST_SCOPE) == ACTION_RECORD &&
           stub->target->has_counter && !stub->target->has_tiny_stacks;
}

bool stub_can_capture(const struct stub *stub)
{
    const struct event_class *class = stub->class;
    return stub_may_record(stub) && (!class->filter || stub_can_filter(stub)) &&
           event_class_extent(class).most <= LARGEST_PAYLOAD_BYTES && copy_fields(class, NULL);
}

void stub_emit_capture(struct stub *stub)
{
    copy_fields(stub->class, stub);
}
