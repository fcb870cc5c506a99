// Calls are open at once on stacks whose addresses agree in all their low bits.
// build: cc -O2 -g {src} -o {out}
// trace: hold work
// expect: hold calls=400 returns=400
// expect: work calls=800 returns=800
#include "../case.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 100, STACK_BYTES = 4 << 20 };

static pthread_barrier_t all_inside;

TRACED long hold(long x)
{
    CHECK(work(x) == x * 1000 + 1);
    pthread_barrier_wait(&all_inside);
    return work(x + 1);
}

static void *run(void *unused)
{
    for (long i = 0; i < ROUNDS; i++)
        CHECK(hold(i) == i * 1000 + 1001);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_inside, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, aligned_alloc(STACK_BYTES, STACK_BYTES), STACK_BYTES);
        CHECK(pthread_create(&threads[i], &attributes, run, NULL) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("ok");
}
