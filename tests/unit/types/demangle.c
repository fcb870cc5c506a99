#include "types/demangle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void gives_names_as_written(void **state)
{
    (void)state;
    static const struct {
        const char *symbol, *name, *with_parameters;
    } rows[] = {
        {"main", "main", "main"},
        {"work.constprop.0.isra.0", "work", "work"},
        {"main.init.0", "main.init.0", "main.init.0"},
        {"_Zbroken", "_Zbroken", "_Zbroken"},
        {"_ZNK3geo5Shape9perimeterEi", "geo::Shape::perimeter", "geo::Shape::perimeter(int) const"},
        {"_ZN3geo6largerIiEET_S1_S1_", "geo::larger<int>", "geo::larger<int>(int, int)"},
        {"_ZNK3geo5ShapeclEii.cold", "geo::Shape::operator()",
         "geo::Shape::operator()(int, int) const"},
        {"_ZN4shop7receiptB5cxx11EiPKc", "shop::receipt", "shop::receipt(int, char const*)"},
        {"_ZThn8_N1A4sizeEi", "non-virtual thunk to A::size", "non-virtual thunk to A::size(int)"},
        {"_ZN4shop5spill17h4454524216cc2feeE.llvm.123", "shop::spill", "shop::spill"},
        {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example", "mycrate::example"},
    };
    scoped_arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct demangled found = demangle(&arena, rows[i].symbol);
        assert_string_equal(found.name, rows[i].name);
        assert_string_equal(found.with_parameters, rows[i].with_parameters);
    }
}

static void keeps_everything_when_verbatim(void **state)
{
    (void)state;
    scoped_arena arena = {0};
    assert_string_equal(demangle_verbatim(&arena, "_Z1fB5cxx11IiET_v.cold"),
                        "int f[abi:cxx11]<int>() [clone .cold]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_names_as_written),
        cmocka_unit_test(keeps_everything_when_verbatim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
