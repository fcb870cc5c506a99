#include "expr/syntax.h"

#include "base/strbuf.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static void print(const struct node *node, struct strbuf *text)
{
    strbuf_format(text, "%s%s", node->operand_count ? "(" : "", node->text);
    for (size_t i = 0; i < node->operand_count; i++) {
        strbuf_add_char(text, ' ');
        print(node->operands[i], text);
    }
    strbuf_add(text, node->operand_count ? ")" : "");
}

static void test_precedence_is_lttngs(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"eax & 0xff7 == 0x240 && x[4] >> 12 <= 0x1234",
         "(&& (== (& eax 0xff7) 0x240) (<= (>> ([ x 4) 12) 0x1234))"},
        {"a | b ^ c & d << 1 + 2 * 3", "(| a (^ b (& c (<< d (+ 1 (* 2 3))))))"},
        {"a < b == c || d && e || !f", "(|| (== (< a b) c) (&& d e) (! f))"},
        {"a - b - -c", "(- (- a b) (- c))"},
        {"*a->b.c[1:n]", "(* ([ (c (b a)) 1 n))"},
        {"(a) - 1", "(- a 1)"},
        {"(flags) & 4", "(& flags 4)"},
        {"(int) - 1", "(int (- 1))"},
        {"(const struct a *)$arg0", "(struct a $arg0)"},
        {"(a * b) * c", "(* (* a b) c)"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_arena arena = {0};
        struct expression expression;
        assert_null(syntax_parse_filter(&arena, rows[i][0], &expression));
        scoped_strbuf text = {0};
        print(expression.root, &text);
        assert_string_equal(text.bytes, rows[i][1]);
    }
}

static void test_numbers(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t number;
    } rows[] = {{"017", 15},
                {"0x1eUL", 30},
                {"0b101", 5},
                {"'\\n'", 10},
                {"'\\x41'", 65},
                {"18446744073709551615", UINT64_MAX},
                {".5e1", UINT64_C(0x4014000000000000)}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_arena arena = {0};
        struct expression expression;
        assert_null(syntax_parse_filter(&arena, rows[i].text, &expression));
        assert_int_equal(expression.root->number, rows[i].number);
    }
}

static void test_errors_point_at_the_character(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"", "column 1: expected a value"},
        {"a b", "column 3: expected an operator"},
        {"09", "column 1: this is not a number"},
        {"18446744073709551616", "column 1: the number does not fit"},
        {"\"é\" == 'ab'", "column 8: this is not one character"},
        {"\"a\\", "column 3: a string cannot hold"},
        {"f(1)", "column 2: an expression cannot call"},
        {"a[1", "column 4: expected ']'"},
        {"a->", "column 4: expected the name of a member"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_arena arena = {0};
        struct expression expression;
        scoped(error) error = syntax_parse_filter(&arena, rows[i][0], &expression);
        assert_non_null(error);
        if (!strstr(error->message, rows[i][1]))
            fail_msg("%s", error->message);
    }
}

static void test_names_of_fields(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {" n = a == b", "n"}, {"req->buf.len", "req_buf_len"},
        {"$errno", "errno"},  {"a == b", NULL},
        {"1x=a", NULL},       {"a.b=c", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_arena arena = {0};
        struct expression expression;
        assert_int_equal(error_discard(syntax_parse_field(&arena, rows[i][0], &expression)),
                         !rows[i][1]);
        if (rows[i][1])
            assert_string_equal(expression.name, rows[i][1]);
    }
}

static void finds_the_result_only_outside_strings(void **state)
{
    (void)state;
    assert_true(syntax_filter_reads_result("n == 1 && -$retval > 0"));
    assert_true(syntax_filter_reads_result("$errno == 2"));
    assert_false(syntax_filter_reads_result("name == \"$retval\""));
    assert_false(syntax_filter_reads_result("$retval =="));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_result_only_outside_strings),
        cmocka_unit_test(test_precedence_is_lttngs),
        cmocka_unit_test(test_numbers),
        cmocka_unit_test(test_errors_point_at_the_character),
        cmocka_unit_test(test_names_of_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
