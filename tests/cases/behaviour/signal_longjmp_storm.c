// A fast timer's handler leaves by siglongjmp, thousands of times, while buffers fill and change.
// build: cc -O2 -g {src} -o {out}
// trace: doomed work
// expect: work calls=3000 returns=3000
#include "../case.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static sigjmp_buf recovery;

TRACED long doomed(long x)
{
    return x * 1000 + 1;
}

static void leave(int number)
{
    siglongjmp(recovery, 1);
}

int main(void)
{
    signal(SIGALRM, leave);
    for (volatile int round = 0; round < 3000; round++) {
        if (sigsetjmp(recovery, 1) == 0) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5 + round % 20}, NULL);
            for (;;)
                CHECK(doomed(2) == 2001);
        }
        work_times(1);
    }
}
