#include <stdio.h>

int main(void)
{
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        printf("%d\n", i); // line 7
    }
}
