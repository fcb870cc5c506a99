// Calls one function of quick.c a few times, from deep in the stack of each of many new threads or
// processes.
//
// usage: callers threads|processes FUNCTION
#include "../../cases/case.h"

#include "quick.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum { STARTS = 31, ROUNDS = 6, DEPTH = 55, PAGE_BYTES = 4096 };

static const char *function, *text;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static KEEP long descend(int depth)
{
    volatile long kept = depth;
    if (depth)
        return descend(depth - 1) + kept;
    for (int round = 0; round < ROUNDS; round++) {
        if (strcmp(function, "takes_texts") == 0)
            takes_texts(now_ns(), text, text + 1);
        else if (strcmp(function, "gives_text") == 0)
            gives_text(now_ns());
        else if (strcmp(function, "jumps") == 0)
            jumps(now_ns());
        else
            plain(now_ns());
    }
    return 0;
}

// Each start has its calls in a page of the stack that has had none.
static KEEP void *make_calls(void *start)
{
    volatile char gap[PAGE_BYTES * (long)start];
    gap[0] = 0;
    make_text(); // a new process takes a page fault for the library's code
    return (void *)(descend(DEPTH) * gap[0]);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    function = argv[2];
    text = strdup(make_text());
    for (long start = 1; start <= STARTS; start++) {
        if (strcmp(argv[1], "threads") == 0) {
            pthread_t thread;
            CHECK(pthread_create(&thread, NULL, make_calls, (void *)start) == 0);
            CHECK(pthread_join(thread, NULL) == 0);
            continue;
        }
        pid_t child = fork();
        if (!child)
            _exit(make_calls((void *)start) != NULL);
        expect_success_of(child);
    }
}
