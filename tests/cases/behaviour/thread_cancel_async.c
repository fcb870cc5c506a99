// Asynchronous cancellation unwinds from whichever instruction it interrupts, a probe's included.
// build: cc -O2 -g -pthread -fexceptions {src} -o {out}
// trace: work cleanup
// expect: work calls>=10000
// expect: cleanup calls=100 returns=100
#include "../case.h"

#include <pthread.h>
#include <semaphore.h>

static sem_t running;
static int cleanups;

TRACED void cleanup(void *unused)
{
    cleanups++;
}

static KEEP void spin(void)
{
    work_times(100);
    sem_post(&running);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        work(1);
}

static void *run(void *unused)
{
    pthread_cleanup_push(cleanup, NULL);
    spin();
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    sem_init(&running, 0, 0);
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run, NULL);
        sem_wait(&running);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    CHECK(cleanups == 100);
}
