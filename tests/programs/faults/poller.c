// Two threads wait in epoll_wait(), which must never fail, and two later ones in pause().
#include "../../cases/case.h"

#include <pthread.h>
#include <sys/epoll.h>

static void *await_input(void *unused)
{
    int queue = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(queue, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    CHECK(epoll_wait(queue, &event, 1, -1) == 1);
    return unused;
}

static void *idle(void *is_last)
{
    if (is_last)
        dprintf(STDOUT_FILENO, "ready %d\n", gettid());
    pause();
    return NULL;
}

int main(void)
{
    pthread_t poller, other;
    CHECK(pthread_create(&poller, NULL, await_input, NULL) == 0);
    CHECK(pthread_create(&other, NULL, idle, NULL) == 0);
    CHECK(pthread_create(&other, NULL, idle, &other) == 0);
    await_input(NULL);
    pthread_join(poller, NULL);
    CHECK(work(1) == 1001);
    puts("all right");
}
