// The agent's interpreter gives each operation the meaning that abi/value.h states.
#include "agent/evaluate.h"

#include "../random.h"
#include "event/program.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { COPY_BYTES = 16384 };

#define NODE(...) (&(const struct expr){__VA_ARGS__})
#define NUMBER(number) NODE(EXPR_CONSTANT, .value = (uint64_t)(number))
#define BINARY(op, left, right) NODE(op, .a = (left), .b = (right))
#define LOAD(address, bytes) NODE(EXPR_LOAD, .size = (bytes), .a = NUMBER(address))
#define UNAVAILABLE BINARY(EXPR_DIVIDE, NUMBER(1), NUMBER(0))
#define UNREADABLE LOAD(0, 1)

static struct agent agent;
static struct thread_buffer thread_buffer;
static struct hit hit;
static unsigned batches; // of reads that the last expression left to the kernel

static struct outcome run(const struct expr *expr)
{
    scoped_strbuf bytes = {0};
    program_build(&(struct event_class){.filter = expr}, ROLE_EVENT, &(struct program_host){0},
                  &bytes);
    scoped_free struct fetch_scratch *scratch = xcalloc(1, sizeof *scratch + COPY_BYTES);
    thread_buffer.key = (uint64_t)gettid();
    struct evaluation evaluation = {
        .program = (const struct program *)bytes.bytes,
        .hit = &hit,
        .fetch = {&agent, &thread_buffer, .scratch = scratch, .capacity = COPY_BYTES}};
    for (batches = 0;; batches++) {
        struct outcome outcome = evaluate(&evaluation, evaluation.program->filter);
        if (!fetch_is_pending(&evaluation.fetch))
            return outcome;
        fetch_settle(&evaluation.fetch);
    }
}

#define check_value(expr, wanted)                                                                  \
    do {                                                                                           \
        struct outcome outcome = run(expr);                                                        \
        assert_int_equal(outcome.state, VALUE_OK);                                                 \
        assert_int_equal(outcome.value, wanted);                                                   \
    } while (0)
#define check_fails(expr, wanted) assert_int_equal(run(expr).state, wanted)

static void arithmetic_has_no_undefined_case(void **state)
{
    (void)state;
    static const struct {
        enum expr_op op;
        int64_t a, b, wanted;
    } rows[] = {
        {EXPR_ADD, INT64_MAX, 1, INT64_MIN},
        {EXPR_SUBTRACT, 3, 5, -2},
        {EXPR_MULTIPLY, INT64_MAX, -2, 2},
        {EXPR_DIVIDE, -7, 2, -3},
        {EXPR_DIVIDE, 7, -1, -7},
        {EXPR_DIVIDE, INT64_MIN, -1, INT64_MIN},
        {EXPR_REMAINDER, -7, 2, -1},
        {EXPR_REMAINDER, INT64_MIN, -1, 0},
        {EXPR_AND, 12, 10, 8},
        {EXPR_OR, 12, 10, 14},
        {EXPR_XOR, 12, 10, 6},
        {EXPR_SHIFT_LEFT, 1, 63, INT64_MIN},
        {EXPR_SHIFT_LEFT, 1, 64, 0},
        {EXPR_SHIFT_RIGHT, -1, 63, 1},
        {EXPR_SHIFT_RIGHT, -1, 64, 0},
        {EXPR_SHIFT_RIGHT_SIGNED, -8, 2, -2},
        {EXPR_SHIFT_RIGHT_SIGNED, -8, 64, -1},
        {EXPR_EQUAL, 1LL << 32, 0, 0},
        {EXPR_LESS, -1, 1, 0},
        {EXPR_LESS_SIGNED, -1, 1, 1},
        {EXPR_LESS_SIGNED, 1, 1, 0},
        {EXPR_FLOAT_EQUAL, INT64_MIN, 0, 1}, // the two zeros
        {EXPR_FLOAT_LESS, INT64_MIN, 0, 0},
        {EXPR_FLOAT_FROM_SINGLE, 0x3f800000, 0, 0x3ff0000000000000},
        {EXPR_FLOAT_FROM_EXTENDED, INT64_MIN, 0x3fff, 0x3ff0000000000000},
        {EXPR_FLOAT_FROM_SIGNED, -1, 0, INT64_MIN | 0x3ff0000000000000},
        {EXPR_FLOAT_FROM_UNSIGNED, -1, 0, 0x43f0000000000000},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_value(BINARY(rows[i].op, NUMBER(rows[i].a), NUMBER(rows[i].b)), rows[i].wanted);
    check_value(NODE(EXPR_SIGN_EXTEND, .value = 5, .a = NUMBER(0x130)), -16);
    check_value(NODE(EXPR_ZERO_EXTEND, .value = 5, .a = NUMBER(0x130)), 16);
    check_value(NODE(EXPR_ZERO_EXTEND, .value = 64, .a = NUMBER(-1)), -1);
    check_fails(UNAVAILABLE, VALUE_UNAVAILABLE);
    check_fails(BINARY(EXPR_REMAINDER, NUMBER(1), NUMBER(0)), VALUE_UNAVAILABLE);
}

static void a_failure_counts_only_where_it_matters(void **state)
{
    (void)state;
    check_value(BINARY(EXPR_EITHER, UNREADABLE, NUMBER(5)), 1);
    check_value(BINARY(EXPR_EITHER, NUMBER(5), UNREADABLE), 1);
    check_value(BINARY(EXPR_EITHER, NUMBER(0), NUMBER(0)), 0);
    check_fails(BINARY(EXPR_EITHER, UNREADABLE, NUMBER(0)), VALUE_UNREADABLE);
    check_value(BINARY(EXPR_BOTH, UNREADABLE, NUMBER(0)), 0);
    check_value(BINARY(EXPR_BOTH, NUMBER(0), UNREADABLE), 0);
    check_value(BINARY(EXPR_BOTH, NUMBER(2), NUMBER(4)), 1);
    check_fails(BINARY(EXPR_BOTH, NUMBER(5), UNREADABLE), VALUE_UNREADABLE);
    check_fails(NODE(EXPR_NOT, .a = UNREADABLE), VALUE_UNREADABLE);
    check_fails(BINARY(EXPR_ADD, UNAVAILABLE, UNREADABLE), VALUE_UNAVAILABLE);
    check_value(NODE(EXPR_SELECT, .a = NUMBER(2), .b = NUMBER(7), .c = UNREADABLE), 7);
    check_value(NODE(EXPR_SELECT, .a = NUMBER(0), .b = UNREADABLE, .c = NUMBER(8)), 8);
    check_fails(NODE(EXPR_SELECT, .a = UNREADABLE, .b = NUMBER(7), .c = NUMBER(7)),
                VALUE_UNREADABLE);
}

// Copies the bytes to just before a page that can't be read.
static const char *at_the_edge(const void *bytes, size_t size)
{
    enum { READABLE_BYTES = 4 * CPU_PAGE_BYTES };
    static char *pages;
    if (!pages) {
        pages = mmap(NULL, READABLE_BYTES + CPU_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                     -1, 0);
        assert_int_equal(mprotect(pages, READABLE_BYTES, PROT_READ | PROT_WRITE), 0);
    }
    return memcpy(pages + READABLE_BYTES - size, bytes, size);
}

static void loads_never_fault(void **state)
{
    (void)state;
    const char *bytes = at_the_edge("\x01\x02\x03\x04\x05\x06\x07\x88", 8);
    check_value(LOAD(bytes, 8), 0x8807060504030201);
    check_value(LOAD(bytes + 5, 3), 0x880706);
    check_fails(LOAD(bytes + 1, 8), VALUE_UNREADABLE);
    check_fails(LOAD(bytes + 8, 1), VALUE_UNREADABLE);
    check_fails(LOAD(-4, 8), VALUE_UNREADABLE);

    agent.settings.denied_calls = CALL_READ_MEMORY;
    struct outcome denied = run(LOAD(bytes, 8));
    agent.settings.denied_calls = 0;
    assert_int_equal(denied.state, VALUE_UNAVAILABLE);
}

static void reads_that_do_not_depend_on_each_other_are_one_batch(void **state)
{
    (void)state;
    static const uint64_t first = 30, second = 12, *const pointer = &first;
    check_value(BINARY(EXPR_ADD, LOAD(&first, 8), LOAD(&second, 8)), 42);
    assert_int_equal(batches, 1);
    check_value(NODE(EXPR_LOAD, .size = 8, .a = LOAD(&pointer, 8)), 30);
    assert_int_equal(batches, 2);
    check_value(BINARY(EXPR_BOTH, NUMBER(0), LOAD(&first, 8)), 0);
    assert_int_equal(batches, 0);
}

static void patterns_match_as_in_the_c_library(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "b", "*", "*", "\\*", "\\\\", "\\a"};
    for (size_t round = random_rounds(5000); round--;) {
        scoped_strbuf pattern = {0};
        for (uint32_t count = random_below(6); count--;)
            strbuf_add(&pattern, parts[random_below(COUNT_OF(parts))]);
        char text[8] = "";
        uint32_t length = random_below(sizeof text);
        for (uint32_t i = 0; i < length; i++)
            text[i] = "aaabb*\\"[random_below(7)];
        struct expr match = {EXPR_MATCH, .pattern = strbuf_text(&pattern)};
        bool is_counted = random_one_in(2);
        match.a = NUMBER(at_the_edge(text, length + !is_counted));
        match.b = is_counted ? NUMBER(length) : NULL;
        check_value(&match, fnmatch(match.pattern, text, 0) == 0);
    }
}

#define MATCH(text, glob) NODE(EXPR_MATCH, .pattern = (glob), .a = NUMBER(text))

static void a_text_that_is_not_all_read_gets_no_guess(void **state)
{
    (void)state;
    static char text[MATCH_MOST_BYTES + 2];
    memset(text, 'a', sizeof text - 1);
    check_value(MATCH(text, "aa*"), 1);
    check_value(MATCH(text, "ab*"), 0);
    assert_int_equal(batches, 1);
    check_fails(MATCH(text, "*a"), VALUE_UNAVAILABLE);
    check_fails(MATCH(text, "*b*"), VALUE_UNAVAILABLE);

    text[MATCH_FIRST_BYTES] = 'b';
    text[MATCH_FIRST_BYTES + 1] = '\0';
    check_value(MATCH(text, "*b"), 1);
    check_value(MATCH(text, "*a"), 0);
    check_fails(MATCH(at_the_edge("abc", 3), "abc"), VALUE_UNAVAILABLE);
    check_fails(MATCH(0, "*"), VALUE_UNREADABLE);
}

static void saved_values_keep_their_state(void **state)
{
    (void)state;
    check_fails(NODE(EXPR_SAVED, .value = 0), VALUE_UNAVAILABLE);
    static const struct return_record record = {.saved = {0, 42},
                                                .saved_states = {VALUE_UNREADABLE, VALUE_OK}};
    hit.record = (uintptr_t)&record;
    check_fails(NODE(EXPR_SAVED, .value = 0), VALUE_UNREADABLE);
    check_value(NODE(EXPR_SAVED, .value = 1), 42);
}

static void ids_from_another_namespace_need_the_tracer(void **state)
{
    (void)state;
    thread_buffer.vpid = 7;
    check_value(NODE(EXPR_CONTEXT, .value = CONTEXT_PID), 7);
    check_value(NODE(EXPR_CONTEXT, .value = CONTEXT_TID), gettid());
    thread_buffer.pid_namespace = PID_NAMESPACE_UNNAMED;
    check_fails(NODE(EXPR_CONTEXT, .value = CONTEXT_PID), VALUE_UNAVAILABLE);
    thread_buffer.pid = 1007;
    check_value(NODE(EXPR_CONTEXT, .value = CONTEXT_PID), 1007);
    check_value(NODE(EXPR_CONTEXT, .value = CONTEXT_VPID), 7);
}

static void the_name_of_the_thread_is_matched_whole(void **state)
{
    (void)state;
    assert_int_equal(prctl(PR_SET_NAME, "worker-3"), 0);
    check_value(NODE(EXPR_MATCH_PROCNAME, .pattern = "work*3"), 1);
    check_value(NODE(EXPR_MATCH_PROCNAME, .pattern = "worker"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_has_no_undefined_case),
        cmocka_unit_test(a_failure_counts_only_where_it_matters),
        cmocka_unit_test(loads_never_fault),
        cmocka_unit_test(reads_that_do_not_depend_on_each_other_are_one_batch),
        cmocka_unit_test(patterns_match_as_in_the_c_library),
        cmocka_unit_test(a_text_that_is_not_all_read_gets_no_guess),
        cmocka_unit_test(saved_values_keep_their_state),
        cmocka_unit_test(ids_from_another_namespace_need_the_tracer),
        cmocka_unit_test(the_name_of_the_thread_is_matched_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
