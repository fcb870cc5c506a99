// The trap flag stops a traced call after 1, 2, 3... instructions, and the handler makes calls too.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: outer work in_handler
// expect: outer calls=900 returns=900 left_by_jump=0
// expect: work calls=1800 returns=1800
// expect: in_handler calls=900 returns=900
#include "../case.h"
#include "../single_step.h"

static KEEP long middle(long x)
{
    return work(x) + 1;
}
TRACED long outer(long x)
{
    JUMP_TO(middle, x);
}
TRACED long in_handler(long x)
{
    return work(x) + 2;
}

static void interrupt(void)
{
    CHECK(in_handler(5) == 5003);
}

int main(void)
{
    for (int steps = 1; steps <= 900; steps++) {
        interrupt_after(steps, interrupt);
        long result = outer(steps);
        await_interrupt();
        CHECK(result == steps * 1000L + 2);
    }
}
