// A probe works out an expression in generated code if it can, and else in the agent's interpreter.
// This runs real probes both ways, on random expressions and registers, and compares.
#include "../random.h"
#include "agent/evaluate.h"
#include "arch/stubs.h"

#include <string.h>
#include <sys/mman.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { CODE_BYTES = 1 << 20, STUBS_AT = 256, SUB_BUFFER_BYTES = 4096, INPUTS = 8 };
enum { GENERAL_COUNT = 16, DWARF_XMM0 = 17, REGISTER_COUNT = DWARF_XMM0 + 16, OPCODE_RET = 0xc3 };

// Loads the registers, which are in DWARF's order, and calls `code`. It skips rsp and rip.
void call_with_registers(const uint64_t *registers, const void *code);
__asm__(".pushsection .text\n"
        "call_with_registers:\n"
        "    .irp r, rbx, rbp, r12, r13, r14, r15, rsi; push %\\r; .endr\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movq 8 * (17 + \\n)(%rdi), %xmm\\n; .endr\n"
        "    .irp n, 8, 9, 10, 11, 12, 13, 14, 15; mov 8 * \\n(%rdi), %r\\n; .endr\n"
        "    mov (%rdi), %rax; mov 8(%rdi), %rdx; mov 16(%rdi), %rcx; mov 24(%rdi), %rbx\n"
        "    mov 32(%rdi), %rsi; mov 48(%rdi), %rbp; mov 40(%rdi), %rdi\n"
        "    call *(%rsp)\n"
        "    .irp r, rsi, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
        "    ret\n"
        ".popsection");

static struct agent agent;
static __thread int32_t tid; // 0, so the thread has the pool's first thread buffer
static uint8_t *code;

// What one run of a probe came to. It did neither if the generated filter rejected it.
static struct result {
    bool is_generated, is_interpreted;
    struct outcome outcome;
} result;

// Stands in for agent_hit().
static void interpret(struct agent *self, const struct program *program, const struct hit *hit)
{
    struct evaluation evaluation = {program, hit, .fetch.agent = self};
    const struct program_field *field = evaluate_follow(&evaluation, program->fields);
    const struct program_piece *piece = evaluate_follow(&evaluation, field->source);
    result =
        (struct result){.is_interpreted = true, .outcome = evaluate(&evaluation, piece->value)};
}

// Writes a probe that records `expr`, and perhaps has it for a filter too.
static void write_probe(const struct expr *expr, bool is_filter, bool is_mid_function)
{
    struct stub_target target = {.agent_addr = (uintptr_t)&agent,
                                 .agent_hit_addr = (uintptr_t)interpret,
                                 .buffer_bytes = SUB_BUFFER_BYTES,
                                 .buffer_count = 1,
                                 .has_counter = true};
    struct field field = {
        .layout = &(struct layout){LAYOUT_INTEGER, .size = sizeof(uint64_t)},
        .place = {PLACE_PIECES, &(struct piece){expr, 0, sizeof(uint64_t)}, .piece_count = 1}};
    struct event_class class = {EVENT_PROBE, .fields = &field, .field_count = 1,
                                .filter = is_filter ? expr : NULL};
    struct stub_request request = {ROLE_EVENT, .is_mid_function = is_mid_function,
                                   .on_hit = &class};
    scoped(stubs) stubs = stubs_new(&target);
    size_t offset;
    assert_null(stubs_add(stubs, &request, &offset));
    assert_in_range(stubs_size(stubs), 1, CODE_BYTES - STUBS_AT);
    stubs_write(stubs, (uintptr_t)code + STUBS_AT, code + STUBS_AT);
    memset(code, OPCODE_RET, STUBS_AT);
    stubs_write_prelude(&target, &request, (uintptr_t)code, (uintptr_t)code + STUBS_AT + offset, 0,
                        code);
}

// Generated code leaves the event to the agent while it does not know where a thread's id is.
static __attribute__((noinline)) struct result run_probe(const uint64_t *registers,
                                                         bool may_generate)
{
    struct pool *pool = runtime_pool(&agent);
    agent.tid_offset = may_generate ? (int64_t)((uintptr_t)&tid - cpu_own_thread_pointer()) : 0;
    pool->thread_buffers[0] = (struct thread_buffer){.state = THREAD_ENABLED};
    result = (struct result){0};
    call_with_registers(registers, code);
    result.is_generated = pool->thread_buffers[0].cursor;
    if (result.is_generated)
        memcpy(&result.outcome.value, pool->buffers + sizeof(struct raw_event), sizeof(uint64_t));
    return result;
}

static const struct expr *random_leaf(struct arena *arena)
{
    if (random_one_in(3))
        return expr_constant(arena, random_number());
    return expr_register(arena, random_one_in(5) ? DWARF_XMM0 + random_below(16)
                                                 : random_below(GENERAL_COUNT));
}

// Generated code has all these operations, though not at every depth, nor every shift.
static const struct expr *random_expr(struct arena *arena, unsigned depth)
{
    static const enum expr_op binary[] = {EXPR_ADD,  EXPR_SUBTRACT, EXPR_AND,  EXPR_OR,
                                          EXPR_XOR,  EXPR_EQUAL,    EXPR_LESS, EXPR_LESS_SIGNED,
                                          EXPR_BOTH, EXPR_EITHER};
    static const enum expr_op shifts[] = {EXPR_SHIFT_LEFT, EXPR_SHIFT_RIGHT,
                                          EXPR_SHIFT_RIGHT_SIGNED};
    if (!depth)
        return random_leaf(arena);
    const struct expr *a = random_expr(arena, depth - 1);
    switch (random_below(10)) {
    case 0:
        return expr_unary(arena, EXPR_NOT, a);
    case 1:
        return expr_extend(arena, a, 1 + random_below(63), random_one_in(2));
    case 2:
        return expr_binary(arena, shifts[random_below(COUNT_OF(shifts))], a,
                           expr_constant(arena, random_below(68)));
    default: {
        const struct expr *b = random_expr(arena, random_below(depth < 4 ? depth : 4));
        enum expr_op op = binary[random_below(COUNT_OF(binary))];
        return random_one_in(4) ? expr_binary(arena, op, b, a) : expr_binary(arena, op, a, b);
    }
    }
}

// Says whether generated code worked it out.
static bool compare(const struct expr *expr)
{
    uint64_t inputs[INPUTS][REGISTER_COUNT], values[INPUTS];
    bool is_mid_function = random_one_in(2), is_generated = false;
    write_probe(expr, false, is_mid_function);
    for (size_t i = 0; i < INPUTS; i++) {
        for (size_t k = 0; k < REGISTER_COUNT; k++)
            inputs[i][k] = random_number();
        struct result slow = run_probe(inputs[i], false), quick = run_probe(inputs[i], true);
        assert_true(slow.is_interpreted && slow.outcome.state == VALUE_OK);
        assert_true(quick.is_generated != quick.is_interpreted);
        assert_int_equal(quick.outcome.value, slow.outcome.value);
        values[i] = slow.outcome.value;
        is_generated = quick.is_generated;
    }
    write_probe(expr, true, is_mid_function);
    for (size_t i = 0; is_generated && i < INPUTS; i++) {
        struct result filtered = run_probe(inputs[i], true);
        assert_false(filtered.is_interpreted);
        assert_int_equal(filtered.is_generated, values[i] != 0);
        assert_int_equal(filtered.outcome.value, values[i]);
    }
    return is_generated;
}

static void generated_code_agrees_with_the_interpreter(void **state)
{
    (void)state;
    scoped_free struct pool *pool = xcalloc(1, sizeof *pool + SUB_BUFFER_BYTES);
    agent.pool = (uintptr_t)pool;
    agent.buffers = (uintptr_t)pool->buffers;
    code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    size_t rounds = random_rounds(2000), generated = 0;
    for (size_t round = 0; round < rounds; round++) {
        scoped_arena arena = {0};
        generated += compare(random_expr(&arena, random_below(random_one_in(4) ? 16 : 4)));
    }
    // Were most left to the agent, the interpreter would only be compared with itself.
    assert_in_range(generated, rounds * 3 / 4, rounds - 1);
    munmap(code, CODE_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_code_agrees_with_the_interpreter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
