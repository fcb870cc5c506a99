// Makes system calls whose arguments and results are known, in a thread and a child too.
#include "../../cases/case.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

TRACED void doze(const char *reason)
{
    CHECK(reason && poll(NULL, 0, 20) == 0);
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "brief");
    CHECK(close(-7) == -1);
    return unused;
}

int main(void)
{
    doze(strdup("on the heap"));
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (!child)
        _exit(close(-8) != -1);
    expect_success_of(child);
}
