// As a sampling profiler would, a handler unwinds to main from each instruction of a traced call.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: outer work
// expect: outer calls=300 returns=300
// expect: work calls=300 returns=300
#include "../case.h"
#include "../single_step.h"

#include <execinfo.h>

static void *outermost;

TRACED long outer(long x)
{
    return work(x) + 1;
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
    for (int steps = 1; steps <= 300; steps++) {
        interrupt_after(steps, sample);
        long result = outer(steps);
        await_interrupt();
        CHECK(result == steps * 1000L + 2);
    }
}
