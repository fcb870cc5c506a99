// Functions that begin with endbr64, called directly and through pointers.
// build: cc -O2 -g -fcf-protection=full {src} -o {out}
// trace: empty increment scaled
// expect: empty calls=1000 returns=1000
// expect: increment calls=2000 returns=2000
// expect: scaled calls=1000 returns=1000
#include <stdio.h>

int factor = 3;

__attribute__((noipa)) void empty(void)
{
}
__attribute__((noipa)) int increment(int x)
{
    return x + 1;
}
__attribute__((noipa)) int scaled(int x)
{
    return factor * x;
}

int main(void)
{
    int (*volatile table[])(int) = {increment, scaled};
    long sum = 0;
    for (int i = 0; i < 1000; i++) {
        empty();
        sum += increment(i) + table[0](i) + table[1](i);
    }
    printf("sum %ld\n", sum);
    return sum != 2499500;
}
