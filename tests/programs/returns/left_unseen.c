// Every third call is left by a route that graft does not see. The last is made from another place.
#include "../../cases/case.h"

static void *point[5];

TRACED long step(long x)
{
    if (x % 3 == 0)
        __builtin_longjmp(point, 1);
    return x;
}

int main(void)
{
    for (volatile long x = 0; x < 9; x++)
        if (!__builtin_setjmp(point))
            step(x);
    CHECK(step(10) == 10);
}
