// A leaf with many branches, which keeps its array below the stack pointer.
#include "../../cases/case.h"

TRACED long leaf(long n)
{
    volatile long kept[12];
    for (int i = 0; i < 12; i++)
        kept[i] = i * n + 1;
    long sum = n > 5 ? kept[n % 12] * 77 : 0;
    for (int i = 0; i < 12; i++)
        sum = sum * 3 + kept[i];
    return sum;
}

int main(void)
{
    for (long n = 4; n < 9; n++)
        printf("%ld\n", leaf(n));
}
