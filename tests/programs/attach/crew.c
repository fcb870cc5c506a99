// Eight threads, named in three ways, each call work(their number) ten times for each input byte.
#include "../../cases/case.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/prctl.h>

enum { THREADS = 8 };

static pthread_barrier_t barrier;
static bool is_over;
static pid_t tids[THREADS];

static const char *name_of(long number)
{
    return number % 2 ? "odd-worker" : "even-worker";
}

static void *run(void *argument)
{
    long number = (long)argument;
    tids[number] = gettid();
    if (number < 2)
        prctl(PR_SET_NAME, name_of(number));
    else if (number < 4)
        pthread_setname_np(pthread_self(), name_of(number));
    pthread_barrier_wait(&barrier);
    for (pthread_barrier_wait(&barrier); !is_over; pthread_barrier_wait(&barrier)) {
        for (int i = 0; i < 10; i++)
            work(number);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (long i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
        if (i >= 4)
            pthread_setname_np(threads[i], name_of(i));
    }
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        dprintf(STDOUT_FILENO, "%d%s", tids[i], i + 1 < THREADS ? " " : " ready\n");
    for (int round = 1; !is_over; round++) {
        is_over = read(STDIN_FILENO, &(char){0}, 1) != 1;
        pthread_barrier_wait(&barrier);
        if (!is_over) {
            pthread_barrier_wait(&barrier);
            dprintf(STDOUT_FILENO, "done %d\n", round);
        }
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
