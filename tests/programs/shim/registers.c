// With -DLIBRARY, functions whose values are all in registers. Without, a program that calls each
// many times, from frames that are near to and far from the last.
#include <alloca.h>
#include <stdint.h>

struct pair {
    int64_t first, second;
};

int around(int i, int (*inner)(int i));
void none(void);
int8_t one(int16_t a);
int64_t two(int64_t a, uint8_t b);
struct pair three(int32_t a, int64_t b, int8_t c);
int32_t six(int8_t a, int16_t b, int32_t c, int64_t d, uint8_t e, int32_t f);

#ifdef LIBRARY
int around(int i, int (*inner)(int i))
{
    return inner(i) + i;
}

void none(void)
{
}

int8_t one(int16_t a)
{
    return (int8_t)(a % 100);
}

int64_t two(int64_t a, uint8_t b)
{
    return a + b;
}

struct pair three(int32_t a, int64_t b, int8_t c)
{
    return (struct pair){a + c, b};
}

int32_t six(int8_t a, int16_t b, int32_t c, int64_t d, uint8_t e, int32_t f)
{
    return (int32_t)(a + b + c + d + e + f);
}
#else
enum { ROUNDS = 3000, REACH_BYTES = 128 << 10 };

// Every other round is about as far down as a compact header can tell.
static int call_below(int i)
{
    unsigned bytes = i % 2 ? REACH_BYTES - i % 32 * 8 : 8;
    __asm__ volatile("" : : "r"(alloca(bytes)) : "memory");
    none();
    return one((int16_t)-i) != -(i % 100) || two(-i, 200) != 200 - i ||
           three(-i, INT64_MAX - i, -3).second != INT64_MAX - i ||
           six(-1, -2, -i, -4, 5, -6) != -8 - i;
}

int main(void)
{
    for (int i = 0; i < ROUNDS; i++)
        if (around(i, call_below) != i)
            return 1;
}
#endif
