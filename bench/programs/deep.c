// Times calls of work() whose backtraces have FRAMES frames, which is at most 50.
//
// usage: deep recursion|libraries|changing COUNT FRAMES
//
// `libraries` goes through different functions, each in another library than its caller. So does
// `changing`, by another way for each call.
#include "clock.h"
#include "links.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// work(), the last link, main(), two of the C library's, and _start().
enum { OTHER_FRAMES = 6, LIBRARIES = 4, ALL_LINKS = LIBRARIES * LINKS_PER_LIBRARY };

extern const struct link links_0[], links_1[], links_2[], links_3[];

static long calls_in_a_row;

__attribute__((noipa)) long work(long a, long b)
{
    return a * 1000 + b;
}

__attribute__((noipa)) static long last_link(const struct link *rest)
{
    (void)rest;
    for (long i = 0; i < calls_in_a_row; i++)
        work(i, 7);
    return 0;
}

__attribute__((noipa)) static long recurse(const struct link *rest)
{
    volatile long kept = 0;
    return rest->call(rest + 1) + kept;
}

int main(int argc, char **argv)
{
    static const struct link *const tables[] = {links_0, links_1, links_2, links_3};
    static struct link chains[ALL_LINKS][ALL_LINKS + 1];
    long calls = argc == 4 ? atol(argv[2]) : 0;
    long length = argc == 4 ? atol(argv[3]) - OTHER_FRAMES : -1;
    if (length < 0 || length > ALL_LINKS)
        return 2;
    for (int way = 0; way < ALL_LINKS; way++) {
        for (int i = 0; i < length; i++) {
            int number = (way + i) % ALL_LINKS;
            chains[way][i] = strcmp(argv[1], "recursion") == 0
                                 ? (struct link){recurse}
                                 : tables[number % LIBRARIES][number / LIBRARIES];
        }
        chains[way][length].call = last_link;
    }

    calls_in_a_row = strcmp(argv[1], "changing") == 0 ? 1 : calls;
    long start_ns = now_ns();
    for (long i = 0; i * calls_in_a_row < calls; i++)
        chains[i % ALL_LINKS]->call(chains[i % ALL_LINKS] + 1);
    printf("%.3f ns a call\n", (double)(now_ns() - start_ns) / (double)calls);
}
