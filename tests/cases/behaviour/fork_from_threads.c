// One thread forks over and over while others are in the middle of recording.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work
// expect: work calls=205000 returns=205000
#include "../case.h"

#include <pthread.h>

static void *run(void *unused)
{
    work_times(100000);
    return NULL;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 50; i++) {
        pid_t child = fork();
        if (child == 0) {
            work_times(100);
            _exit(0);
        }
        expect_success_of(child);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
