// Threads on PTHREAD_STACK_MIN stacks make their first traced call with half the stack in use.
// build: cc -O2 -g -pthread -Wl,-z,now {src} -o {out}
// trace: work
// expect: work calls=8000 returns=8000
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

static void *run(void *result)
{
    volatile char ballast[8192];
    for (size_t i = 0; i < sizeof ballast; i++)
        ballast[i] = 1;
    for (int i = 0; i < 1000; i++)
        *(int *)result += work(i) == i * 1000 + ballast[i];
    return NULL;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) != 0)
        return 1;

    int right = 0;
    for (int i = 0; i < 8; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, run, &right) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    printf("right %d\n", right);
    return right != 8000;
}
