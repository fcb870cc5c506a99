// 5,000 short-lived threads, ten at a time, each make a few calls and exit.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: run work
// expect: run calls=5000 returns=5000
// expect: work calls=20000 returns=20000
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { BATCHES = 500, BATCH_SIZE = 10 };

static atomic_int right;

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) void *run(void *unused)
{
    for (int i = 0; i < 4; i++)
        right += work(i) == i * 1000 + 1;
    return unused;
}

int main(void)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        pthread_t threads[BATCH_SIZE];
        for (int i = 0; i < BATCH_SIZE; i++)
            if (pthread_create(&threads[i], NULL, run, NULL) != 0)
                return 1;
        for (int i = 0; i < BATCH_SIZE; i++)
            pthread_join(threads[i], NULL);
    }
    printf("right %d\n", right);
    return right != 20000;
}
