// Under a seccomp filter, new threads and children make their first calls.
// build: cc -O2 -g -pthread {variant} {src} -o {out}
// variant: prctl -DBY_PRCTL=1
// variant: seccomp -DBY_PRCTL=0
// trace: work
// expect: work calls=200000 returns=200000
#include "../case.h"
#include "../seccomp.h"

#include <pthread.h>

#ifndef BY_PRCTL
#define BY_PRCTL 1
#endif

static void *run(void *unused)
{
    work_times(10000);
    return NULL;
}

int main(void)
{
    confine(BY_PRCTL);
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run, NULL);
        pid_t child = fork();
        if (child == 0)
            _exit(run(NULL) != NULL);
        expect_success_of(child);
        pthread_join(thread, NULL);
    }
}
