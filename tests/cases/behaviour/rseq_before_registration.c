// A new thread makes a traced call before the C library has registered its rseq area.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: libc.so.6:__ctype_init work
// expect: work calls=50000 returns=50000
#include "../case.h"

#include <pthread.h>

static void *run(void *unused)
{
    work_times(10000);
    return unused;
}

int main(void)
{
    for (int i = 0; i < 5; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
        pthread_join(thread, NULL);
    }
    puts("ok");
}
