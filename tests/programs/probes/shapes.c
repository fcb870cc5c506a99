// Functions that are not one symbol for one piece of code.
#include <stdio.h>

#define KEEP __attribute__((noipa))

int counter;
static volatile int ten = 10;

KEEP int work(int value)
{
    counter += value;
    return counter * ten;
}
extern int __work_internal(int) __attribute__((alias("work")));

static __attribute__((noinline)) int cloned(int unused, int value)
{
    (void)unused;
    printf("%d\n", value);
    return value + 1;
}

// gcc inlines the test into callers, and moves the rest to split.part.0.
int split(int value)
{
    if (__builtin_expect(value < 5, 1))
        return 0;
    for (int i = 0; i < value; i++)
        printf("%d %d %d %d\n", i, value, ten, counter);
    printf("%d %d\n", ten, counter);
    printf("%d %d\n", counter, value);
    printf("%d %d\n", value, ten);
    return counter;
}
static int (*volatile split_pointer)(int) = split;

KEEP static int slow_sum(int a, int b)
{
    return a + b + ten - 10;
}
KEEP static int fast_sum(int a, int b)
{
    return a + b + 10 - ten;
}
static void *choose_sum(void)
{
    return ten > 3 ? (void *)fast_sum : (void *)slow_sum;
}
int sum(int a, int b) __attribute__((ifunc("choose_sum")));

int main(void)
{
    for (int i = 0; i < 3; i++)
        work(cloned(ten, i));
    split_pointer(ten - 4);
    split_pointer(0);
    printf("%d %d\n", split(ten - 5), split(ten - 9));
    printf("%d\n", sum(ten, 2));
}
