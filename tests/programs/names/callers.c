// Reaches leaf() by calls and by jumps. Each call's `want` is the function that it returns to.
#include <stdlib.h>

#define TRACED __attribute__((noipa))

volatile int sink;

TRACED int leaf(const char *want)
{
    volatile char room[40];
    room[0] = *want;
    return sink + room[0]; // in the body
}

TRACED int direct(void)
{
    return leaf("direct") + 1;
}

TRACED int jumps(const char *want)
{
    return leaf(want);
}

// graft can't tell where this leads, so it diverts the call to the thunk if it may.
TRACED int jumps_through(int (*function)(const char *), const char *want)
{
    return function(want);
}

TRACED int untraced(const char *want)
{
    return leaf("untraced") + *want;
}

TRACED int outer(void)
{
    return jumps("outer") + jumps_through(leaf, "outer") + jumps_through(untraced, "outer");
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        sink = direct() + outer() + leaf("main");
    return 0;
}
