// Times a loop of calls into the C library. Built as a library, it has main() there too.
//
// usage: library_calls name|pointer COUNT
#include "clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    long calls = atol(words[2]);
    int by_name = strcmp(words[1], "name") == 0;
    int (*volatile pointer)(int) = abs;
    long start_ns = now_ns();
    for (long i = 0; i < calls; i++)
        if ((by_name ? labs(-i) : pointer((int)-i)) != i)
            return 1;
    printf("%.2f ns a call\n", (double)(now_ns() - start_ns) / (double)calls);
    return 0;
}
