// Times calls that pass two numbers, or two pointers that graft may have to name.
//
// usage: pointers numbers|heap|globals COUNT
#include "clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 4096 };

static long table[SLOTS];

__attribute__((noipa)) long work_on_numbers(long a, long b)
{
    return a == b;
}

__attribute__((noipa)) long work_on_pointers(void *a, void *b)
{
    return a == b;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long calls = atol(argv[2]);
    int has_numbers = strcmp(argv[1], "numbers") == 0, has_heap = strcmp(argv[1], "heap") == 0;
    long *heap = malloc(sizeof table);
    long *slots = has_heap ? heap : table;
    void *other = has_heap ? (void *)&calls : (void *)work_on_numbers;
    long start_ns = now_ns();
    for (long i = 0; i < calls; i++) {
        if (has_numbers)
            work_on_numbers(i, 7);
        else
            work_on_pointers(&slots[i % SLOTS], other);
    }
    printf("%.3f ns a call\n", (double)(now_ns() - start_ns) / (double)calls);
    free(heap);
}
