// Tests find the lines that they probe by the words in the comments.
#include <stdio.h>

int rounds = 4;
char banner[] = "hello";
const char *motto = "onward";
static volatile long sink;

static inline __attribute__((always_inline)) void note(long amount)
{
    sink += amount; // inlined
}

__attribute__((noipa)) long total(long limit)
{
    long sum = 0;
    for (long step = 1; step <= limit; step++) {
        sink = sum; // loop
        sum += step * sink + step;
    }
    note(sum);
    return sum;
}

static inline __attribute__((always_inline)) long tripled(long amount)
{
    return amount * 3 + sink; // at the caller's first byte
}

__attribute__((noipa)) long shadowed(long amount, long other)
{
    return tripled(other) + amount;
}

int main(void)
{
    shadowed(1, 2);
    long result = total(rounds);
    note(result + 1);
    printf("%ld\n", result);
}
