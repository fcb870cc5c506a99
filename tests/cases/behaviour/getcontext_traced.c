// getcontext, setcontext and vfork, which return twice or elsewhere, are themselves traced.
// build: cc -O2 -g {src} -o {out}
// trace: getcontext setcontext vfork work
// expect: getcontext calls=50
// expect: setcontext calls=100
// expect: vfork calls=50
// expect: work calls=150 returns=150
#include "../case.h"

#include <ucontext.h>

static KEEP void return_three_times(void)
{
    ucontext_t context;
    volatile int returns = 0;
    getcontext(&context);
    work_times(1);
    if (++returns < 3)
        setcontext(&context);
}

int main(void)
{
    for (int i = 0; i < 50; i++) {
        return_three_times();
        pid_t child = vfork();
        if (child == 0)
            _exit(0);
        expect_success_of(child);
    }
}
