// Executables that are not the usual position-independent ones on glibc.
// build: {variant} -O2 -g -fno-optimize-sibling-calls -pthread {src} -o {out}
// variant: musl musl-gcc
// variant: no-pie cc -fno-pie -no-pie
// variant: static cc -static
// trace: fibonacci record
// expect: fibonacci calls=3946 returns=3946
// expect: record calls=2 returns=2
#include <pthread.h>
#include <stdio.h>

static _Thread_local long latest;
static long total;

__attribute__((noipa)) long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noipa)) void record(void)
{
    total += latest;
}

static void *run(void *unused)
{
    latest += fibonacci(15);
    record();
    return unused;
}

int main(void)
{
    pthread_t thread;
    run(NULL);
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
    printf("total %ld\n", total);
    return total != 2 * 610;
}
