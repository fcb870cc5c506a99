// A copy of the stack returns again through a tail call, after other callers have used its slot.
// build: cc -O2 -g -U_FORTIFY_SOURCE {src} -o {out}
// trace: capture
// expect: capture calls=201 returns=201
#include "../case.h"

#include <string.h>
#include <ucontext.h>

enum { STACK_SIZE = 64 * 1024 };

static ucontext_t scheduler, task, continuation;
static char stack[STACK_SIZE], saved[STACK_SIZE];
static volatile int arrivals, others;

static KEEP int suspend(int keeps)
{
    if (keeps)
        swapcontext(&continuation, &scheduler);
    return 1;
}

TRACED int capture(int keeps)
{
    JUMP_TO(suspend, keeps);
}

#define TEN(step) step step step step step step step step step step

// It has more places that call than the thunk has landings for one slot.
static void run(void)
{
    int step = capture(1);
    arrivals += step;
    if (arrivals == 1) {
        TEN(TEN(others += capture(0); others += capture(0);))
    }
}

int main(void)
{
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    task.uc_link = &scheduler;
    makecontext(&task, run, 0);
    swapcontext(&scheduler, &task);
    memcpy(saved, stack, sizeof stack);
    for (int i = 0; i < 3; i++) {
        memcpy(stack, saved, sizeof stack);
        swapcontext(&scheduler, &continuation);
    }
    CHECK(arrivals == 3 && others == 200);
}
