// Functions whose registers do not hold what their signatures suggest.
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

volatile int one = 1;

NOINLINE __attribute__((ms_abi)) int foreign(int a, int b)
{
    return printf("%d %d\n", a, b);
}
NOINLINE int ignores(int unused, int used)
{
    return printf("%d\n", used);
}
static NOINLINE int unwanted(int value)
{
    return printf("%d\n", value) + 1000;
}

#ifndef __clang__
__attribute__((simd("notinbranch"), const)) float scale(float value, int factor)
{
    return value * (float)factor;
}
#endif

int main(void)
{
    foreign(one + 10, one + 20);
    ignores(one + 30, one + 40);
    unwanted(one + 50);
}
