#include "types/mangled.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum has_this { NO, YES, MAYBE };

static void reads_types_and_this(void **state)
{
    (void)state;
    static const struct {
        const char *symbol, *text;
        enum has_this has_this;
    } rows[] = {
        {"_Z1fv", "f()", NO},
        {"_Z1fPKcz", "f(const char *, ...)", NO},
        {"_Z1fPFviERA3_iPKPc", "f(void (*)(int), int (&)[3], char *const *)", NO},
        {"_Z1fIRiEvOT_", "void f(int &)", NO},
        {"_Z1fIJidEEvDpRKT_", "void f(const int &, const double &)", NO},
        {"_Z1fIJEEviDpT_", "void f(int)", NO},
        {"_Z1fIiEv3BoxIT_E", "void f(Box<int>)", NO},
        {"_ZN1A1fEi", "f(int)", MAYBE},
        {"_ZNK1A1fEi", "f(int) const", YES},
        {"_ZN1AC2Ei", "f(int)", YES},
        {"_ZN1AcviEv", "int f()", YES},
        {"_ZN1AeqERKS_", "f(const A &)", YES},
        {"_ZN1nlsERNS_1AEi", "f(n::A &, int)", NO},
        {"_ZN1AmiERKS_", "f(const A &)", MAYBE},
        {"_ZN1AnwEm", "void *f(unsigned long)", NO},
        {"_ZThn8_N1A1fEi", "f(int)", YES},
    };
    struct mangled_names *names = mangled_names_new(NULL);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct mangled_function function;
        assert_true(mangled_read(names, rows[i].symbol, &function));
        const struct signature *signature = &function.signature;
        scoped_strbuf text = {0};
        signature_print(signature, "f", &text);
        assert_string_equal(text.bytes, rows[i].text);
        bool lists_this = signature->parameter_count && signature->parameters[0].is_this;
        assert_int_equal(signature->may_take_this ? MAYBE : lists_this, rows[i].has_this);
    }
    mangled_names_free(names);
}

static void refuses_what_is_no_function(void **state)
{
    (void)state;
    static const char *const symbols[] = {"main", "_ZN1A5countE", "_ZTV1A", "_Z", "_Z1fIi"};
    struct mangled_names *names = mangled_names_new(NULL);
    struct mangled_function function;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        assert_false(mangled_read(names, symbols[i], &function));
    mangled_names_free(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_types_and_this),
        cmocka_unit_test(refuses_what_is_no_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
