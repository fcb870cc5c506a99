// Has many threads that do nothing. Each byte of its input has it make ten calls.
#include "../../cases/case.h"

#include <pthread.h>

enum { THREADS = 500 };

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(void)
{
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, idle, NULL) == 0);
    dprintf(STDOUT_FILENO, "ready\n");
    while (getchar() != EOF) {
        work_times(10);
        dprintf(STDOUT_FILENO, "done\n");
    }
}
