#include "agent/softfloat.h"

enum { FRACTION_BITS = 52, BIAS = 1023, LARGEST_EXPONENT = 0x7ff };
#define SIGN (1ULL << 63)
#define INFINITE ((uint64_t)LARGEST_EXPONENT << FRACTION_BITS)
#define NOT_A_NUMBER (INFINITE | 1ULL << (FRACTION_BITS - 1))

// The double nearest to significand * 2^exponent, with ties to even.
static uint64_t compose(bool is_negative, uint64_t significand, int exponent)
{
    uint64_t sign = is_negative ? SIGN : 0;
    if (!significand)
        return sign;
    int leading = __builtin_clzll(significand);
    significand <<= leading;
    int biased = exponent - leading + 63 + BIAS;
    if (biased >= LARGEST_EXPONENT)
        return sign | INFINITE;
    int dropped = 63 - FRACTION_BITS + (biased < 1 ? 1 - biased : 0);
    if (dropped > 64)
        return sign;
    uint64_t kept = dropped == 64 ? 0 : significand >> dropped;
    uint64_t rest = significand << (64 - dropped);
    kept += rest > SIGN || (rest == SIGN && (kept & 1));
    // The leading bit adds one to the exponent, as does a carry out of the rounding.
    return sign | (kept + (biased < 1 ? 0 : (uint64_t)(biased - 1) << FRACTION_BITS));
}

uint64_t softfloat_from_single(uint32_t bits)
{
    uint32_t fraction = bits & 0x7fffff;
    int exponent = (int)(bits >> 23 & 0xff);
    if (exponent == 0xff)
        return (uint64_t)(bits >> 31) << 63 | (fraction ? NOT_A_NUMBER : INFINITE);
    return compose(bits >> 31, exponent ? fraction | 1 << 23 : fraction,
                   (exponent ? exponent : 1) - 127 - 23);
}

uint64_t softfloat_from_extended(uint64_t significand, uint16_t sign_and_exponent)
{
    int exponent = sign_and_exponent & 0x7fff;
    bool is_negative = sign_and_exponent >> 15;
    if (exponent == 0x7fff)
        return (is_negative ? SIGN : 0) | (significand << 1 ? NOT_A_NUMBER : INFINITE);
    return compose(is_negative, significand, exponent - 16383 - 63);
}

uint64_t softfloat_from_integer(uint64_t value, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    return compose(is_negative, is_negative ? -value : value, 0);
}

static bool are_ordered(uint64_t a, uint64_t b)
{
    return (a & ~SIGN) <= INFINITE && (b & ~SIGN) <= INFINITE;
}

static int64_t rank(uint64_t bits)
{
    return bits & SIGN ? -(int64_t)(bits & ~SIGN) : (int64_t)bits;
}

bool softfloat_is_equal(uint64_t a, uint64_t b)
{
    return are_ordered(a, b) && rank(a) == rank(b);
}

bool softfloat_is_less(uint64_t a, uint64_t b)
{
    return are_ordered(a, b) && rank(a) < rank(b);
}
