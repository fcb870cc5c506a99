// A chain of direct and indirect tail calls that all return through one return address.
// build: cc -O2 -g {src} -o {out}
// trace: first second third
// expect: first calls=1000 returns=1000
// expect: second calls=1000 returns=1000
// expect: third calls=2000 returns=2000
#include <stdio.h>

__attribute__((noipa)) long third(long x)
{
    return x * 1000 + 7;
}

long (*next)(long) = third;

__attribute__((noipa)) long second(long x)
{
    return next(x * 3);
}
__attribute__((noipa)) long first(long x)
{
    return second(x + 100);
}

int main(void)
{
    int wrong = 0;
    for (long i = 0; i < 1000; i++) {
        wrong += first(i) != (i + 100) * 3000 + 7;
        wrong += third(i) != i * 1000 + 7;
    }
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
