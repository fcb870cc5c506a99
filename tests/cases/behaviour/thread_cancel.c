// Threads are cancelled, or call pthread_exit, inside traced frames that have cleanup handlers.
// build: cc -O2 -g -pthread {variant} {src} -o {out}
// variant: longjmp
// variant: unwind -fexceptions
// variant: static -fexceptions -static
// trace: outer inner cleanup
// expect: outer calls=40 returns=0
// expect: inner calls=40 returns=0
// expect: cleanup calls=80 returns=80
#include "../case.h"

#include <pthread.h>
#include <semaphore.h>

static sem_t inside;
static int cleanups;

TRACED void cleanup(void *unused)
{
    cleanups++;
}

TRACED void inner(void *exits)
{
    pthread_cleanup_push(cleanup, NULL);
    sem_post(&inside);
    if (exits)
        pthread_exit(exits);
    pause();
    pthread_cleanup_pop(0);
}

TRACED void *outer(void *exits)
{
    pthread_cleanup_push(cleanup, NULL);
    inner(exits);
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    sem_init(&inside, 0, 0);
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        void *exits = i % 2 ? &inside : NULL, *result;
        pthread_create(&thread, NULL, outer, exits);
        sem_wait(&inside);
        if (!exits)
            pthread_cancel(thread);
        pthread_join(thread, &result);
        CHECK(result == (exits ? exits : PTHREAD_CANCELED));
    }
    CHECK(cleanups == 80);
}
