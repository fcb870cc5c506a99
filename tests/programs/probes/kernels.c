// Optimised code whose flags, red zone and vector registers are live between any two instructions.
#include <stdio.h>

#define KEEP __attribute__((noipa))

KEEP long collatz(long n)
{
    long steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

KEEP unsigned long carry(unsigned __int128 a, unsigned __int128 b)
{
    volatile unsigned long red_zone[3] = {(unsigned long)a, (unsigned long)b, 7};
    a = a + b > a ? a + b : a - b;
    return (unsigned long)(a >> 64) + red_zone[0] + red_zone[1] + red_zone[2];
}

KEEP double horner(const double *terms, int count, double x)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum = sum * x + (terms[i] > 0 ? terms[i] : 1);
    return sum;
}

KEEP long dispatch(int op, long a)
{
    switch (op) {
    case 0:
        return a + 3;
    case 1:
        return a * 5;
    case 2:
        return collatz(a) + 1;
    case 3:
        return a ^ 0x55;
    case 4:
        return a << 3;
    case 5:
        return a / 7;
    default:
        return -a;
    }
}

int main(void)
{
    const double terms[] = {1.5, -2, 3.25};
    printf("%lu %g", carry(~0UL, 12345), horner(terms, 3, 1.25));
    for (int op = 0; op < 7; op++)
        printf(" %ld", dispatch(op, 27));
    puts("");
}
