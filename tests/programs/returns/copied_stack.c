// Coroutines share one stack and are copied off it, as greenlets are. Each argument gives one a
// turn. The last of them calls from a place of its own.
#include "../../cases/case.h"

#include <string.h>
#include <ucontext.h>

enum { COUNT = 4, STACK_BYTES = 32 * 1024 };

static ucontext_t scheduler, contexts[COUNT];
static char stack[STACK_BYTES], saved[COUNT][STACK_BYTES];

static KEEP int yield(int id)
{
    swapcontext(&contexts[id], &scheduler);
    return 100 + id;
}

TRACED int wait_io(int id)
{
#ifdef THUNK
    JUMP_TO(yield, id);
#else
    return yield(id) % 1000;
#endif
}

static void body(int id)
{
    CHECK(wait_io(id) == 100 + id);
}

static void other_body(int id)
{
    CHECK(wait_io(id) == 100 + id);
}

int main(int count, char **words)
{
    for (int id = 0; id < COUNT; id++) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        contexts[id].uc_link = &scheduler;
        makecontext(&contexts[id], (void (*)(void))(id < COUNT - 1 ? body : other_body), 1, id);
        memcpy(saved[id], stack, sizeof stack);
    }
    for (int i = 1; i < count; i++) {
        int id = atoi(words[i]);
        memcpy(stack, saved[id], sizeof stack);
        swapcontext(&scheduler, &contexts[id]);
        memcpy(saved[id], stack, sizeof stack);
    }
}
