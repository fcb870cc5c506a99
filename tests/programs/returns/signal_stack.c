// A handler jumps down from a signal stack that is a local of main, and the program exits in main.
// lint: -DSTACK_BYTES=65536
#include "../../cases/case.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf point;

TRACED void t_handler(int number)
{
    usleep(10000);
    siglongjmp(point, number);
}

TRACED int t_raise(void)
{
    return raise(SIGUSR1) + 1;
}

TRACED int t_after(void)
{
    return usleep(300000) + 1;
}

// Its callee's frame is not that of t_raise().
static KEEP int go_deeper(void)
{
    return t_after() + 1;
}

int main(void)
{
    char stack[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = t_handler, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(point, 1))
        t_raise();
    go_deeper();
    _exit(0);
}
