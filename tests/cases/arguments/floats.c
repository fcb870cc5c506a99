// float, double and long double: alone, among integers, and past the eight SSE registers.
// build: {cc} {opt} -g {src} -o {out}
// trace: halve product extended interleaved ten padded
// call: halve {"v": -2.5} -> -1.25
// call: product {"a": 1.5, "b": -0.25} -> -0.375
// call: product {"a": 0.1, "b": 2.0} -> 0.2
// call: extended {"a": 1.25, "n": 3, "b": -0.5} -> 3.25
// call: interleaved {"a": 1, "b": 2.5, "c": -3, "d": 4.25, "s": "five", "e": 6.5} -> 11.25
// call: ten {"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0, "e": 5.0, "f": 6.0, "g": 7.0, "h": 8.0, "i": 9.5, "j": 10.25, "n": 11} -> 66.75
// call: padded {"a": 1, "f": 6, "g": 7, "x": 8.5, "h": 9} -> 24.5
#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

KEEP float halve(float v)
{
    printf("%g\n", v);
    return v / 2;
}
KEEP double product(double a, double b)
{
    printf("%g %g\n", a, b);
    return a * b;
}
KEEP long double extended(long double a, int n, long double b)
{
    printf("%Lg %d %Lg\n", a, n, b);
    return a * n + b;
}
KEEP double interleaved(int a, double b, long c, float d, const char *s, double e)
{
    printf("%d %g %ld %g %s %g\n", a, b, c, d, s, e);
    return a + b + c + d + e;
}
KEEP double ten(double a, double b, double c, double d, double e, double f, double g, double h,
                float i, double j, int n)
{
    printf("%g %g %g %g %g %g %g %g %g %g %d\n", a, b, c, d, e, f, g, h, i, j, n);
    return a + b + c + d + e + f + g + h + i + j + n;
}
// g takes the first stack slot, so x needs eight bytes of padding before it.
KEEP double padded(int a, int b, int c, int d, int e, int f, int g, long double x, int h)
{
    printf("%d %d %d %d %d %d %d %Lg %d\n", a, b, c, d, e, f, g, x, h);
    return g + x + h;
}

int main(void)
{
    printf("= %g\n", halve(-2.5f));
    printf("= %g\n", product(1.5, -0.25));
    printf("= %g\n", product(0.1, 2.0));
    printf("= %Lg\n", extended(1.25L, 3, -0.5L));
    printf("= %g\n", interleaved(1, 2.5, -3, 4.25f, "five", 6.5));
    printf("= %g\n", ten(1, 2, 3, 4, 5, 6, 7, 8, 9.5f, 10.25, 11));
    printf("= %g\n", padded(1, 2, 3, 4, 5, 6, 7, 8.5L, 9));
    return 0;
}
