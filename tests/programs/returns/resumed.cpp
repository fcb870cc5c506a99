// Coroutines each yield in a call. Resumed, the call throws or, with LONGJMP, jumps.
#include "../../cases/case.h"

#include <setjmp.h>
#include <stdexcept>
#include <thread>
#include <ucontext.h>

enum { COUNT = 4 };

static ucontext_t scheduler, contexts[COUNT];
static jmp_buf points[COUNT];
static char stacks[COUNT][1 << 17];

TRACED int fail(int id)
{
#ifdef LONGJMP
    longjmp(points[id], 1);
#endif
    throw std::runtime_error("eof");
}

TRACED int t_read(int id)
{
    swapcontext(&contexts[id], &scheduler);
    usleep(20000);
    return fail(id) + 1;
}

TRACED int t_parse(int id)
{
    return t_read(id) + 1;
}

TRACED int t_handle(int id)
{
    try {
        return setjmp(points[id]) ? -1 : t_parse(id);
    } catch (std::exception &) {
        return -1;
    }
}

TRACED int resume(int id)
{
    return swapcontext(&scheduler, &contexts[id]) + 1;
}

int main(int count, char **)
{
    for (int id = COUNT; id--;) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = {stacks[id], 0, sizeof stacks[id]};
        contexts[id].uc_link = &scheduler;
        makecontext(&contexts[id], (void (*)())t_handle, 1, id);
        resume(id);
    }
    for (int id = COUNT; id--;) {
        if (count > 1)
            std::thread(resume, id).join();
        else
            resume(id);
    }
}
