// 200 threads are alive at once and all wait inside the same traced function.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: meet work
// expect: meet calls=400 returns=400
// expect: work calls=100000 returns=100000
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 200, CALLS = 500 };

static pthread_barrier_t barrier;
static atomic_int right, leaders;

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) int meet(void)
{
    return pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
}

static void *run(void *unused)
{
    leaders += meet();
    for (int i = 0; i < CALLS; i++)
        right += work(i) == i * 1000 + 1;
    leaders += meet();
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, run, NULL) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("right %d, leaders %d\n", right, leaders);
    return right != THREADS * CALLS || leaders != 2;
}
