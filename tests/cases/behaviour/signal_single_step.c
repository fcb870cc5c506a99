// The program single-steps itself through whole calls, which must still come to an end.
// build: cc -O2 -g -mno-red-zone {src} -o {out}
// trace: work
// expect: work calls=20 returns=20
#include "../case.h"
#include "../single_step.h"

static void give_up(void)
{
    CHECK(!"the calls ended within a million instructions");
}
static void stop(void)
{
}

int main(void)
{
    interrupt_after(1000000, give_up);
    work_times(20);
    on_last_step = stop;
    steps_left = 1;
}
