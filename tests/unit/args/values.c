// Signatures of real libraries. Debian's libstdc++6-12-dbg is a second build of libstdc++, whose
// DWARF says what the names and the code of the stripped one should have led to.
#include "args/values.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct image *open_library(const char *pattern)
{
    glob_t found;
    struct image *image = NULL;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_null(image_open(found.gl_pathv[0], &image));
    globfree(&found);
    return image;
}

static const struct call_values *find_call(struct image *image, struct values *values,
                                           const char *name)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    const struct function *function = symbol ? image_function_at(image, symbol->address) : NULL;
    return function ? values_of_function(values, NULL, function, name) : NULL;
}

struct guesses {
    size_t right, wrong, unavailable;
};

static void count_guesses(const struct call_values *inferred, const struct call_values *real,
                          struct guesses *guesses)
{
    for (size_t i = 1; i <= inferred->parameter_count; i++) {
        const struct value *guess = &inferred->parameters[inferred->parameter_count - i];
        const struct value *value =
            i <= real->parameter_count ? &real->parameters[real->parameter_count - i] : NULL;
        if (guess->place.kind == PLACE_NONE)
            guesses->unavailable++;
        else if (guess->is_guessed && value && guess->place.kind == value->place.kind &&
                 value_registers(guess) == value_registers(value) &&
                 type_size(guess->type) >= type_size(value->type))
            guesses->right++;
        else
            guesses->wrong += guess->is_guessed;
    }
}

static bool is_same(const struct value *inferred, const struct value *real)
{
    return inferred->is_guessed || inferred->place.kind == PLACE_NONE ||
           (inferred->place.kind == real->place.kind &&
            value_registers(inferred) == value_registers(real) &&
            inferred->place.stack_offset == real->place.stack_offset &&
            type_size(inferred->type) == type_size(real->type));
}

static bool agrees(const struct call_values *inferred, const struct call_values *real)
{
    // From the end, because `this` may be missing where that is marked as a guess.
    size_t count = inferred->parameter_count, real_count = real->parameter_count;
    for (; count && real_count; count--, real_count--)
        if (!is_same(&inferred->parameters[count - 1], &real->parameters[real_count - 1]))
            return false;
    if (count != real_count && !inferred->is_guessed && inferred->parameter_count)
        return false;
    return !inferred->result || (real->result && is_same(inferred->result, real->result));
}

static void no_unmarked_signature_contradicts_dwarf(void **state)
{
    (void)state;
    scoped(image) stripped = open_library("/usr/lib/*/libstdc++.so.6");
    scoped(image) described = open_library("/usr/lib/*/debug/libstdc++.so.6");
    scoped(values) from_names = values_new(stripped);
    scoped(values) from_dwarf = values_new(described);
    size_t count, compared = 0, certain = 0;
    struct guesses guesses = {0};
    const struct symbol *symbols = image_own_symbols(stripped, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type != STT_FUNC || symbol->is_old_version ||
            strncmp(symbol->name, "_Z", 2) != 0)
            continue;
        const struct call_values *inferred = find_call(stripped, from_names, symbol->name);
        const struct call_values *real = find_call(described, from_dwarf, symbol->name);
        if (!inferred)
            fail_msg("%s has no signature", symbol->name);
        if (!inferred || !real || real->signature->source != SOURCE_DWARF)
            continue;
        if (!agrees(inferred, real))
            fail_msg("%s contradicts its DWARF", symbol->name);
        compared++;
        count_guesses(inferred, real, &guesses);
        certain += !inferred->is_guessed;
    }
    print_message("%zu of %zu signatures are certain\n", certain, compared);
    print_message("%zu guesses are right, %zu wrong, and %zu values unavailable\n", guesses.right,
                  guesses.wrong, guesses.unavailable);
    assert_true(guesses.wrong * 9 <= guesses.right && guesses.unavailable < guesses.right);
    assert_true(compared > 3000 && certain > compared * 6 / 10);
}

static void assembly_takes_the_prototype_of_its_callers(void **state)
{
    (void)state;
    scoped(image) libc = open_library("/usr/lib/*-gnu/libc.so.6");
    scoped(values) values = values_new(libc);
    const struct call_values *call = find_call(libc, values, "getpid");
    assert_non_null(call);
    assert_int_equal(call->parameter_count, 0);
    assert_int_equal(type_size(call->result->type), sizeof(int));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_unmarked_signature_contradicts_dwarf),
        cmocka_unit_test(assembly_takes_the_prototype_of_its_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
