// Calls each function of leaves.c many times, from deep in the stack. Then it waits for the end of
// its input.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS = 20000, DEPTH = 50, TEXT_BYTES = 200 };

long add(long a, long b);
long first_of(const char *text);

static volatile long sum;

static __attribute__((noipa)) void descend(int depth, const char *text)
{
    if (depth)
        descend(depth - 1, text);
    for (long i = 0; !depth && i < CALLS; i++)
        sum += add(i, 1) + first_of(text);
    sum++;
}

int main(void)
{
    char *text = calloc(1, TEXT_BYTES + 1);
    descend(DEPTH, memset(text, 'x', TEXT_BYTES));
    free(text);
    puts("called");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}
