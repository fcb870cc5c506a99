// Large structs passed and returned in memory, a two-register result and many stack arguments.
// build: cc -O2 -g {src} -o {out}
// trace: reversed divide many
// expect: reversed calls=1000 returns=1000
// expect: divide calls=1000 returns=1000
// expect: many calls=1000 returns=1000
#include <stdio.h>

struct big {
    long items[32];
};

struct pair {
    long quotient, remainder;
};

__attribute__((noipa)) struct big reversed(struct big in)
{
    struct big out;
    for (int i = 0; i < 32; i++)
        out.items[i] = in.items[31 - i];
    return out;
}

__attribute__((noipa)) struct pair divide(long a, long b)
{
    return (struct pair){a / b, a % b};
}

__attribute__((noipa)) long many(long a, long b, long c, long d, long e, long f, long g, long h,
                                 long i, long j, long k, long l)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k +
           12 * l;
}

int main(void)
{
    int wrong = 0;
    for (long n = 0; n < 1000; n++) {
        struct big in;
        for (int i = 0; i < 32; i++)
            in.items[i] = n + i;
        struct big out = reversed(in);
        for (int i = 0; i < 32; i++)
            wrong += out.items[i] != n + 31 - i;

        struct pair pair = divide(n, 7);
        wrong += pair.quotient != n / 7 || pair.remainder != n % 7;
        wrong += many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, n) != 506 + 12 * n;
    }
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
