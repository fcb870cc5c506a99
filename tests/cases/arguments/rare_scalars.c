// Complex numbers, vectors, a 128-bit integer with one register left, old-style definitions,
// and transparent unions.
// build: {cc} {opt} -g -w {src} -o {out}
// trace: turn turn_single turn_long lanes squeezed boxed quad old_style transparent
// call: turn {"z": {"real": 1.5, "imag": -2.0}, "k": 2.0} -> {"real": 3.0, "imag": -4.0}
// call: turn_single {"z": {"real": 0.5, "imag": 4.0}, "k": 2.0} -> {"real": 1.0, "imag": 8.0}
// call: turn_long {"z": {"real": 3.0, "imag": 5.0}, "n": 2} -> {"real": 6.0, "imag": 10.0}
// call: lanes {"v": [1.0, 2.0, 3.0, 4.0], "w": [5, -6], "k": 2.0} -> [7.0, 9.0, 11.0, 13.0]
// call: squeezed {"e": 5, "big": -36893488147419103232, "next": 7, "again": 18446744073709551617, "last": 9}
// call: boxed {"b": {"v": 2.5}, "n": 2} -> {"v": 5.0}
// call: quad {"q": 1.0, "after": 0.25} -> 1.25
// call: old_style {"c": 65, "f": 1.5} -> 66.5
// call: transparent {"before": 1, "after": 2} -> 3
#include "keep.h"

#include <complex.h>

typedef float four __attribute__((vector_size(16)));
typedef int two __attribute__((vector_size(8)));
typedef union {
    int *number;
    char *text;
} either __attribute__((transparent_union));
struct box {
    long double v;
};

KEEP double complex turn(double complex z, double k)
{
    STAY;
    return z * k;
}
KEEP float complex turn_single(float complex z, float k)
{
    STAY;
    return z * k;
}
KEEP long double complex turn_long(long double complex z, int n)
{
    STAY;
    return z * (long double)n;
}
KEEP four lanes(four v, two w, float k)
{
    STAY;
    return v * k + (float)w[0];
}
KEEP __int128 squeezed(int a, int b, int c, int d, int e, __int128 big, int next, __int128 again,
                       int last)
{
    STAY;
    return a + b + c + d + e + big + next + again + last;
}
KEEP struct box boxed(struct box b, int n)
{
    STAY;
    return (struct box){b.v * n};
}
KEEP double quad(__float128 q, double after)
{
    STAY;
    return (double)q + after;
}
KEEP double old_style(c, f)
char c;
float f;
{
    STAY;
    return c + f;
}
KEEP int transparent(int before, either pointer, int after)
{
    USE(pointer);
    return before + after;
}

int main(void)
{
    turn(1.5 - 2 * I, 2);
    turn_single(0.5f + 4 * I, 2);
    turn_long(3 + 5 * I, 2);
    lanes((four){1, 2, 3, 4}, (two){5, -6}, 2);
    squeezed(1, 2, 3, 4, 5, -((__int128)2 << 64), 7, ((__int128)1 << 64) + 1, 9);
    boxed((struct box){2.5}, 2);
    quad(1, 0.25);
    old_style('A', 1.5);
    return transparent(1, (int *)0, 2) != 3;
}
