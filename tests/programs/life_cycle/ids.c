// Each kind of thread and child makes one call, with its own ids as the arguments.
#include "../../cases/case.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

static char stack[64 * 1024];

TRACED int identify(int pid, int tid)
{
    return 0;
}

static int run(void *unused)
{
    return identify(getpid(), gettid());
}

static void *run_thread(void *unused)
{
    return run(NULL) ? stack : NULL;
}

static void run_child(pid_t child)
{
    if (child == 0)
        _exit(run(NULL));
    expect_success_of(child);
}

int main(void)
{
    run(NULL);
    for (int i = 0; i < 2; i++) { // the second gets the thread pointer of the first
        pthread_t thread;
        pthread_create(&thread, NULL, run_thread, NULL);
        pthread_join(thread, NULL);
    }
    run_child(fork());
    run_child(_Fork());
    run_child(syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL));
    run_child(clone(run, stack + sizeof stack, SIGCHLD, NULL));
    run_child(clone(run, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
    pid_t child = vfork();
    if (child == 0)
        _exit(run(NULL));
    expect_success_of(child);
    return run(NULL);
}
