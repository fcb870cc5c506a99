// The trap flag stops a traced call after 1, 2, 3... instructions, and the handler makes calls too.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: outer work in_handler
// expect: outer calls=300 returns=300
// expect: work calls=600 returns=600
// expect: in_handler calls=300 returns=300
#include "../case.h"
#include "../single_step.h"

TRACED long outer(long x)
{
    return work(x) + 1;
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
    for (int steps = 1; steps <= 300; steps++) {
        interrupt_after(steps, interrupt);
        long result = outer(steps);
        await_interrupt();
        CHECK(result == steps * 1000L + 2);
    }
}
