// Coroutines share one stack and are copied off it while suspended, as greenlets are.
// build: cc -O2 -g {src} -o {out}
// trace: suspend
// expect: suspend calls=200
#include "../case.h"

#include <string.h>
#include <ucontext.h>

enum { ROUNDS = 100, STACK_SIZE = 32 * 1024 };

static ucontext_t scheduler, contexts[2];
static char stack[STACK_SIZE], saved[2][STACK_SIZE];
static int sums[2];

static KEEP int yield(int id)
{
    swapcontext(&contexts[id], &scheduler);
    return 1;
}

TRACED int suspend(int id)
{
    JUMP_TO(yield, id);
}

// Their frames are alike, so that two return addresses take turns in one slot.
static void first(void)
{
    for (int i = 0; i < ROUNDS; i++)
        sums[0] += suspend(0);
}

static void second(void)
{
    for (int i = 0; i < ROUNDS; i++)
        sums[1] += suspend(1);
}

int main(void)
{
    for (int id = 0; id < 2; id++) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        contexts[id].uc_link = &scheduler;
        makecontext(&contexts[id], id ? second : first, 0);
        memcpy(saved[id], stack, sizeof stack);
    }
    for (int turn = 0; turn < 2 * (ROUNDS + 1); turn++) {
        memcpy(stack, saved[turn % 2], sizeof stack);
        swapcontext(&scheduler, &contexts[turn % 2]);
        memcpy(saved[turn % 2], stack, sizeof stack);
    }
    CHECK(sums[0] == ROUNDS && sums[1] == ROUNDS);
}
