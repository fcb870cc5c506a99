// Calls `visit` without a pause, from a deep stack, until it is killed.
#include <stdio.h>

static volatile long sink;

__attribute__((noipa)) long visit(long n)
{
    return n + sink;
}

__attribute__((noipa)) static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    while (!depth)
        sink = visit(0);
    sink++;
}

int main(void)
{
    puts("it runs");
    fflush(stdout);
    descend(60);
}
