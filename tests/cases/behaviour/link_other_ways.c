// More ways to link a program, each with a thread, thread-local data and a child.
// build: {variant} -O2 -g -pthread {src} -o {out}
// variant: static-pie cc -static-pie
// variant: musl-static musl-gcc -static
// variant: gold cc -fuse-ld=gold
// variant: no-unwind-tables cc -fno-asynchronous-unwind-tables
// variant: huge-alignment cc -Wl,-z,max-page-size=0x200000,-z,noseparate-code
// trace: work
// expect: work calls=300 returns=300
#include "../case.h"

#include <pthread.h>

static _Thread_local long calls = 100;

static void *run(void *unused)
{
    work_times(calls);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
    pid_t child = fork();
    run(NULL);
    if (child)
        expect_success_of(child);
}
