// The process exits while other threads are in the middle of recording.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work
// expect: work calls>=4000 returns>=4000
#include "../case.h"

#include <pthread.h>

static pthread_barrier_t started;

static void *run(void *unused)
{
    work_times(1000);
    pthread_barrier_wait(&started);
    work_times(200000);
    return NULL;
}

int main(void)
{
    pthread_barrier_init(&started, NULL, 5);
    for (int i = 0; i < 4; i++)
        pthread_create(&(pthread_t){0}, NULL, run, NULL);
    pthread_barrier_wait(&started);
}
