#include "match/normalize.h"

#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void test_spellings_of_one_name_agree(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"f(const char * const *argv)", "f(char const*const*)"},
        {"f(long unsigned int n, unsigned, signed char c)",
         "f(unsigned long,unsigned int,signed char)"},
        {"f(unsigned long long int, long double x)", "f(unsigned long long,long double)"},
        {"f(const uint32_t &, std::size_t)", "f(unsigned int const&,unsigned long)"},
        {"f(const struct a::b *p, int (*)(void))", "f(a::b const*,int(*)())"},
        {"std::vector<int> *a::f(void) const", "a::f()const"},
        {"a::g[abi:cxx11](std::__cxx11::basic_string<char, std::char_traits<char>, "
         "std::allocator<char> > const&)",
         "a::g(std::string const&)"},
        {"bool operator< <a>(a, a)", "operator<<a>(a,a)"},
        {"a::operator unsigned char() const", "a::operator unsigned char()const"},
        {"non-virtual thunk to a::f(int)", "non-virtual thunk to a::f(int)"},
        {"<a::B as core::fmt::Debug>::fmt", "<a::B as core::fmt::Debug>::fmt"},
        {"main.(*Server).Serve", "main.(*Server).Serve"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_strbuf written = {0};
        scoped_strbuf demangled = {0};
        normalize_canonical(rows[i][0], &written);
        normalize_canonical(rows[i][1], &demangled);
        assert_string_equal(written.bytes, rows[i][1]);
        assert_string_equal(demangled.bytes, rows[i][1]);
    }
}

static void test_endless_brackets_keep_their_length(void **state)
{
    (void)state;
    enum { LENGTH = 60000 };
    scoped_strbuf name = {0};
    scoped_strbuf text = {0};
    memset(strbuf_extend(&name, LENGTH), '<', LENGTH);
    normalize_canonical(name.bytes, &text);
    assert_int_equal(text.length, LENGTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings_of_one_name_agree),
        cmocka_unit_test(test_endless_brackets_keep_their_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
