// Recursion runs into a guard page, perhaps inside a probe, and the program recovers.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: descend work
// expect: descend calls>=20000 returns=0
// expect: work calls=2000 returns=2000
#include "../case.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static char spare_stack[64 * 1024];
static volatile int keep_going = 1;

TRACED long descend(long depth)
{
    return keep_going ? descend(depth + 1) ^ keep_going : depth;
}

static void recover(int number)
{
    work_times(50);
    siglongjmp(recovery, 1);
}

static void *run(void *unused)
{
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    for (volatile int round = 0; round < 20; round++) {
        if (sigsetjmp(recovery, 1) == 0)
            descend(0);
        work_times(50);
    }
    return NULL;
}

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 * 1024);
    pthread_create(&thread, &attributes, run, NULL);
    pthread_join(thread, NULL);
}
