// One place makes calls that a filter keeps and calls that it drops. Some never return.
#include "../../cases/case.h"

#include <setjmp.h>

static jmp_buf recovery;

TRACED long step(long x)
{
    if (x % 4 == 0)
        longjmp(recovery, 1);
    return x;
}

int main(void)
{
    for (volatile long x = 0; x < 8; x++)
        if (!setjmp(recovery))
            step(x);
}
