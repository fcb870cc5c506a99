// Coroutines suspend inside traced frames on one thread, which exits, and resume on another.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: body suspend work
// expect: body calls=4 returns=4
// expect: suspend calls=200 returns=200
// expect: work calls=200 returns=200
#include "../case.h"

#include <pthread.h>
#include <ucontext.h>

enum { COROUTINES = 4, ROUNDS = 50 };

static ucontext_t hosts[COROUTINES], contexts[COROUTINES];
static char stacks[COROUTINES][64 * 1024];
static int finished[COROUTINES];

TRACED int suspend(int id, int round)
{
    swapcontext(&contexts[id], &hosts[id]);
    return round + id;
}

TRACED void body(int id)
{
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(suspend(id, round) == round + id);
        work_times(1);
    }
    finished[id] = 1;
}

static void *resume(void *id)
{
    swapcontext(&hosts[(long)id], &contexts[(long)id]);
    return NULL;
}

int main(void)
{
    for (int id = 0; id < COROUTINES; id++) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
        contexts[id].uc_link = &hosts[id];
        makecontext(&contexts[id], (void (*)(void))body, 1, id);
    }
    for (int round = 0; round <= ROUNDS; round++) {
        pthread_t threads[COROUTINES];
        for (long id = 0; id < COROUTINES; id++)
            pthread_create(&threads[id], NULL, resume, (void *)id);
        for (int id = 0; id < COROUTINES; id++)
            pthread_join(threads[id], NULL);
    }
    for (int id = 0; id < COROUTINES; id++)
        CHECK(finished[id]);
}
