// A thread other than the main one calls exec, and so takes over the process's id.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work
// expect: work calls=111 returns=111
#include "../case.h"

#include <pthread.h>

static void *run(void *self)
{
    work_times(10);
    execl(self, self, "again", NULL);
    abort();
}

int main(int argc, char **argv)
{
    work_times(argc == 1 ? 1 : 100);
    if (argc == 1) {
        pthread_create(&(pthread_t){0}, NULL, run, argv[0]);
        pause();
    }
}
