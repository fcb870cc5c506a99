// Handlers make calls on alternate stacks above and below the stack that they interrupt.
// build: cc -O2 -g {src} -o {out}
// trace: interrupted handler work
// expect: interrupted calls=200 returns=200
// expect: handler calls=200 returns=200
// expect: work calls=2000 returns=2000
#include "../case.h"

#include <signal.h>

enum { STACK_SIZE = 32 * 1024 };

static char below[STACK_SIZE];

TRACED void handler(int number)
{
    work_times(10);
}
TRACED int interrupted(int x)
{
    return raise(SIGUSR1) + x;
}

int main(void)
{
    char above[STACK_SIZE];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 200; i++) {
        stack_t stack = {.ss_sp = i % 2 ? above : below, .ss_size = STACK_SIZE};
        CHECK(sigaltstack(&stack, NULL) == 0);
        CHECK(interrupted(i) == i);
    }
}
