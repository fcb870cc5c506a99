// With every signal blocked, calls still work and a process-wide signal waits for sigtimedwait.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work tiny
// expect: work calls=2000 returns=2000
// expect: tiny calls=2000 returns=2000
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int wrong;

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}
__attribute__((noipa)) int tiny(int x)
{
    return x;
}

static void *run(void *unused)
{
    for (int i = 0; i < 1000; i++)
        wrong += work(i) != tiny(i) * 1000 + 1;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < 32; number++)
        wrong += number != SIGKILL && number != SIGSTOP && !sigismember(&mask, number);
    return unused;
}

int main(void)
{
    sigset_t all, wanted;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    kill(getpid(), SIGUSR1);

    pthread_t thread;
    run(NULL);
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    int received = sigtimedwait(&wanted, NULL, &(struct timespec){0}) == SIGUSR1;
    printf("wrong %d, received %d\n", wrong, received);
    return wrong != 0 || !received;
}
