// Reaches leaf() through plain calls, a library's frames, a signal handler and a thread.
#include "../../cases/case.h"

#include <pthread.h>
#include <signal.h>

TRACED int leaf(int way)
{
    usleep(way == 4 ? 20000 : 0);
    return way;
}

TRACED int middle(int way)
{
    volatile char sized[way + 1];
    sized[0] = 1;
    return leaf(way) + sized[0]; // middle's call
}

TRACED int outer(int way)
{
    return middle(way) + 1; // outer's call
}

TRACED int compare(const void *a, const void *b)
{
    return outer(1) + (a < b);
}

TRACED void on_signal(int number)
{
    CHECK(outer(2) && number == SIGUSR1);
}

TRACED void *in_thread(void *unused)
{
    return outer(3) ? unused : NULL;
}

TRACED int descend(int depth)
{
    volatile int kept = depth;
    return (depth ? descend(depth - 1) : outer(5)) + kept;
}

int main(void)
{
    outer(0); // main's call
    qsort((int[]){1, 2}, 2, sizeof(int), compare);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    outer(4);
    descend(100);
}
