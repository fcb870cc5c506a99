// Plain recursion 100,000 frames deep on the main stack.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {out}
// trace: sum_to
// expect: sum_to calls=100000 returns=100000
#include <stdio.h>

__attribute__((noipa)) long sum_to(long n)
{
    return n == 1 ? 1 : n + sum_to(n - 1);
}

int main(void)
{
    long sum = sum_to(100000);
    printf("sum %ld\n", sum);
    return sum != 5000050000;
}
