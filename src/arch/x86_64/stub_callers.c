// Machine code that rejects most calls for EXPR_CALLED_FROM. The agent decides on the rest.
#include "arch/x86_64/stub.h"

// Whether the expression can hold only if some EXPR_CALLED_FROM in it does.
static bool needs_caller(const struct expr *expr)
{
    if (expr->op == EXPR_BOTH)
        return needs_caller(expr->a) || needs_caller(expr->b);
    if (expr->op == EXPR_EITHER)
        return needs_caller(expr->a) && needs_caller(expr->b);
    return expr->op == EXPR_CALLED_FROM;
}

static void emit_span_test(struct stub *stub, const struct expr *expr, struct label rejected)
{
    struct assembler *a = stub->a;
    size_t span =
        offsetof(struct agent, caller_spans) + expr->value % CALLER_SPANS * sizeof(struct range);
    struct label undecided = new_label(a);
    // A slot at the start of a page may not be readable.
    if (stub->stack_shift)
        emit(a, LEA, eax, qword(rsp, stub->stack_shift));
    emit(a, TEST, stub->stack_shift ? eax : esp, imm((1 << STACK_PAGE_BITS) - 1));
    emit(a, JZ, to(undecided));
    emit(a, MOV, rdx, qword(rsp, stub->stack_shift));
    emit(a, CMP, rdx, qword(r11, span + offsetof(struct range, end)));
    emit(a, JNBE, to(rejected));
    emit(a, CMP, rdx, qword(r11, span + offsetof(struct range, start)));
    emit(a, JBE, to(rejected));
    if (expr->size && stub->role == ROLE_ENTRY && !stub->target->has_tiny_stacks)
        stub_emit_tail_call_test(stub, rejected);
    bind_label(a, undecided);
}

static void emit_test(struct stub *stub, const struct expr *expr, struct label rejected)
{
    struct assembler *a = stub->a;
    if (expr->op == EXPR_CALLED_FROM) {
        emit_span_test(stub, expr, rejected);
    } else if (expr->op == EXPR_BOTH) {
        emit_test(stub, needs_caller(expr->a) ? expr->a : expr->b, rejected);
    } else {
        struct label second = new_label(a), undecided = new_label(a);
        emit_test(stub, expr->a, second);
        emit(a, JMP, to(undecided));
        bind_label(a, second);
        emit_test(stub, expr->b, rejected);
        bind_label(a, undecided);
    }
}

void stub_emit_caller_test(struct stub *stub, struct label rejected)
{
    if (stub->class && stub->class->filter && needs_caller(stub->class->filter))
        emit_test(stub, stub->class->filter, rejected);
}
