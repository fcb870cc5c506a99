// A coroutine of the first thread passes a pointer to memory just above its stack, before and after
// that is unmapped.
// build: cc -O2 -g {src} -o {out}
// trace: note
// expect: note calls=2 returns=2
#include "../case.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 65536, NEIGHBOUR_BYTES = 4096 };

static char *neighbour;

TRACED const char *note(const char *text)
{
    return text;
}

static void run(void)
{
    CHECK(note(neighbour) == neighbour);
    CHECK(munmap(neighbour, NEIGHBOUR_BYTES) == 0);
    CHECK(note(neighbour) == neighbour);
}

int main(void)
{
    char *stack = mmap(NULL, STACK_BYTES + NEIGHBOUR_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    neighbour = stack + STACK_BYTES;
    ucontext_t home, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    coroutine.uc_link = &home;
    makecontext(&coroutine, run, 0);
    CHECK(swapcontext(&home, &coroutine) == 0);
}
