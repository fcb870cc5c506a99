// Integers of every width and sign, in registers and spilled to the stack.
// build: {cc} {opt} -g {src} -o {out}
// trace: narrow wide negate8 wrap16 is_odd next_char nine add128 after128
// call: narrow {"a": -128, "b": 255, "c": -32768, "d": 65535, "e": -1, "f": 4294967295} -> -32897
// call: wide {"a": -9223372036854775808, "b": 18446744073709551615, "c": 4294967296} -> 18446744069414584319
// call: negate8 {"v": 100} -> -100
// call: wrap16 {"v": 65535} -> 1
// call: is_odd {"v": -3, "invert": false} -> true
// call: is_odd {"v": 7, "invert": true} -> false
// call: next_char {"c": 65} -> 66
// call: nine {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": -7, "h": -8, "i": 9000000000} -> 9000000006
// call: add128 {"a": -5, "b": 3} -> -2
// call: after128 {"first": 1, "big": -2, "last": 3} -> 2
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

KEEP int narrow(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f)
{
    printf("%d %u %d %u %d %u\n", a, b, c, d, e, f);
    return a + c + e;
}
KEEP uint64_t wide(int64_t a, uint64_t b, long long c)
{
    printf("%ld %lu %lld\n", a, b, c);
    return b - c;
}
KEEP signed char negate8(signed char v)
{
    printf("%d\n", v);
    return -v;
}
KEEP unsigned short wrap16(unsigned short v)
{
    printf("%u\n", v);
    return v + 2;
}
KEEP bool is_odd(int v, bool invert)
{
    printf("%d %d\n", v, invert);
    return (v & 1) != invert;
}
KEEP char next_char(char c)
{
    printf("%c\n", c);
    return c + 1;
}
KEEP long nine(int a, int b, int c, int d, int e, int f, signed char g, short h, long i)
{
    printf("%d %d %d %d %d %d %d %d %ld\n", a, b, c, d, e, f, g, h, i);
    return a + b + c + d + e + f + g + h + i;
}
KEEP __int128 add128(__int128 a, unsigned __int128 b)
{
    printf("%ld %lu\n", (long)a, (unsigned long)b);
    return a + (__int128)b;
}
KEEP int after128(int first, __int128 big, int last)
{
    printf("%d %ld %ld %d\n", first, (long)(big >> 64), (long)big, last);
    return first + (int)big + last;
}

int main(void)
{
    printf("= %d\n", narrow(INT8_MIN, UINT8_MAX, INT16_MIN, UINT16_MAX, -1, UINT32_MAX));
    printf("= %lu\n", wide(INT64_MIN, UINT64_MAX, 1LL << 32));
    printf("= %d\n", negate8(100));
    printf("= %d\n", wrap16(65535));
    printf("= %d\n", is_odd(-3, false));
    printf("= %d\n", is_odd(7, true));
    printf("= %c\n", next_char('A'));
    printf("= %ld\n", nine(1, 2, 3, 4, 5, 6, -7, -8, 9000000000));
    printf("= %ld\n", (long)add128(-5, 3));
    printf("= %d\n", after128(1, -2, 3));
    return 0;
}
