// The agent's floating point, against the processor's.
#include "agent/softfloat.h"

#include "../random.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TOP_BIT (1ULL << 63)

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// The payload of a NaN is not kept.
static void check_same(uint64_t got, double wanted)
{
    if (isnan(wanted))
        assert_true(isnan(double_of(got)));
    else
        assert_int_equal(got, bits_of(wanted));
}

// Often exactly half way between two roundings, or just beside that.
static uint64_t random_significand(void)
{
    uint64_t half = 1ULL << (random_one_in(2) ? 10 : random_below(64));
    uint64_t tie = ((random_one_in(8) ? UINT64_MAX : random_bits()) & -half) | half;
    return random_one_in(4) ? random_number() : tie + random_below(3) - 1;
}

static void singles(void **state)
{
    (void)state;
    for (uint32_t sign_and_exponent = 0; sign_and_exponent < 512; sign_and_exponent++) {
        for (size_t round = random_rounds(200); round--;) {
            uint32_t bits = sign_and_exponent << 23 | (random_number() & 0x7fffff);
            float value;
            memcpy(&value, &bits, sizeof value);
            check_same(softfloat_from_single(bits), value);
        }
    }
}

static void integers(void **state)
{
    (void)state;
    for (size_t round = random_rounds(100000); round--;) {
        uint64_t value = random_significand() >> (random_one_in(2) ? 0 : random_below(12));
        check_same(softfloat_from_integer(value, false), (double)value);
        check_same(softfloat_from_integer(value, true), (double)(int64_t)value);
    }
}

static void check_extended(uint64_t significand, uint16_t exponent)
{
    // Any other leading bit makes an encoding that the processor refuses.
    significand = exponent ? significand | TOP_BIT : significand & ~TOP_BIT;
    uint16_t sign_and_exponent = (uint16_t)(exponent | random_below(2) << 15);
    long double value = 0;
    memcpy(&value, &significand, sizeof significand);
    memcpy((char *)&value + sizeof significand, &sign_and_exponent, sizeof sign_and_exponent);
    check_same(softfloat_from_extended(significand, sign_and_exponent), (double)value);
}

static void extended_floats(void **state)
{
    (void)state;
    enum { BIAS = 16383 };
    if (LDBL_MANT_DIG != 64)
        skip();
    for (uint16_t exponent = 0; exponent <= 0x7fff; exponent++) {
        check_extended(0, exponent);
        check_extended(UINT64_MAX, exponent);
    }
    // All that a double can hold, with its subnormal numbers, and a little more.
    for (uint16_t exponent = BIAS - 1080; exponent < BIAS + 1030; exponent++)
        for (size_t round = random_rounds(100); round--;)
            check_extended(random_significand(), exponent);
}

static uint64_t random_double(void)
{
    static const double edges[] = {0, DBL_MIN, 1, DBL_MAX, INFINITY, NAN};
    uint64_t edge = bits_of(edges[random_below(sizeof edges / sizeof *edges)]);
    uint64_t bits = random_one_in(4) ? random_bits() : edge + random_below(3) - 1;
    return random_one_in(2) ? bits ^ TOP_BIT : bits;
}

static void comparisons(void **state)
{
    (void)state;
    for (size_t round = random_rounds(100000); round--;) {
        uint64_t a = random_double(), b = random_double();
        assert_int_equal(softfloat_is_equal(a, b), double_of(a) == double_of(b));
        assert_int_equal(softfloat_is_less(a, b), double_of(a) < double_of(b));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(singles),
        cmocka_unit_test(integers),
        cmocka_unit_test(extended_floats),
        cmocka_unit_test(comparisons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
