// A handler leaves a traced call by siglongjmp after 1, 2, 3... of its instructions.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: doomed work
// expect: work calls=3000 returns=3000
#include "../case.h"
#include "../single_step.h"

#include <setjmp.h>

static sigjmp_buf recovery;

TRACED long doomed(long x)
{
    return x * 1000 + 1;
}

static void leave(void)
{
    siglongjmp(recovery, 1);
}

int main(void)
{
    for (volatile int steps = 1; steps <= 300; steps++) {
        if (sigsetjmp(recovery, 1) == 0) {
            interrupt_after(steps, leave);
            CHECK(doomed(2) == 2001);
            await_interrupt();
        }
        work_times(10);
    }
}
