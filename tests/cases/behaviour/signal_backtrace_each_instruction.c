// As a sampling profiler would, a handler unwinds to main from each instruction of a traced call.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: outer work
// expect: outer calls=900 returns=900 left_by_jump=0
// expect: work calls=900 returns=900
#include "../case.h"
#include "../single_step.h"

#include <execinfo.h>

static void *outermost;

static KEEP long middle(long x)
{
    return work(x) + 1;
}

TRACED long outer(long x)
{
    JUMP_TO(middle, x);
}

static void *find_outermost(void)
{
    void *frames[64];
    return frames[backtrace(frames, 64) - 1];
}

static void sample(void)
{
    CHECK(find_outermost() == outermost);
}

int main(void)
{
    outermost = find_outermost();
    for (int steps = 1; steps <= 900; steps++) {
        interrupt_after(steps, sample);
        long result = outer(steps);
        await_interrupt();
        CHECK(result == steps * 1000L + 2);
    }
}
