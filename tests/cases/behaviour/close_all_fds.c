// The program closes every descriptor above 2, reuses the numbers, then starts a thread and a child.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work
// expect: work calls=400000 returns=400000
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int wrong;

__attribute__((noipa)) long work(long x)
{
    return x * 1000 + 1;
}

static void *run(void *unused)
{
    for (long i = 0; i < 100000; i++)
        wrong += work(i) != i * 1000 + 1;
    return unused;
}

int main(void)
{
    run(NULL);
    if (close_range(3, ~0U, 0) != 0)
        return 1;
    for (int fd = 3; fd < 32; fd++)
        wrong += memfd_create("stays-empty", 0) != fd;
    run(NULL);

    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);

    if (fork() == 0) {
        run(NULL);
        return wrong != 0;
    }
    int status = -1;
    wait(&status);

    for (int fd = 3; fd < 32; fd++)
        wrong += lseek(fd, 0, SEEK_END) != 0;
    printf("wrong %d, child status %d\n", wrong, status);
    return wrong != 0 || status != 0;
}
