// The edges of escaping and of the short forms of numbers.
#include "views/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void escapes(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum text_syntax syntax;
        const char *wanted;
    } rows[] = {
        {"\xc0\x80", TEXT_JSON, "\\ufffd\\ufffd"},                  // overlong
        {"\xed\xa0\x80", TEXT_JSON, "\\ufffd\\ufffd\\ufffd"},       // a surrogate
        {"\xf4\x90\x80\x80", TEXT_PLAIN, "\\xf4\\x90\\x80\\x80"},   // beyond Unicode
        {"\xf0\x9f\x99\x82\xf0\x9f", TEXT_PLAIN, "🙂\\xf0\\x9f"}, // cut short
        {"\x7f\xc2\x9b", TEXT_SOURCE, "\\x7f\\u009b"},
        {"\xef\xbf\xbf\"<&", TEXT_XML, "\\uffff&quot;&lt;&amp;"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_strbuf out = {0};
        text_add(&out, rows[i].text, rows[i].syntax);
        assert_string_equal(out.bytes, rows[i].wanted);
    }
}

static void csv_fields(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"-12.5", "-12.5"}, {"-1+A1", "'-1+A1"},           {" @x", "' @x"},
        {"\t=x", "\\t=x"},  {"=\"a\"", "\"'=\"\"a\"\"\""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_strbuf out = {0};
        text_add_csv(&out, rows[i][0]);
        assert_string_equal(out.bytes, rows[i][1]);
    }
}

static void short_forms(void **state)
{
    (void)state;
    assert_string_equal(text_duration(999).bytes, "999 ns");
    assert_string_equal(text_duration(999949).bytes, "999.9 us");
    assert_string_equal(text_duration(999950).bytes, "1.0 ms");
    assert_string_equal(text_duration(UINT64_MAX).bytes, "18446744073.7 s");
    assert_string_equal(text_duration_in_column(UINT64_MAX).bytes, "18446744073.7 s ");
    assert_string_equal(text_count(0).bytes, "0");
    assert_string_equal(text_count(UINT64_MAX).bytes, "18,446,744,073,709,551,615");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes),
        cmocka_unit_test(csv_fields),
        cmocka_unit_test(short_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
