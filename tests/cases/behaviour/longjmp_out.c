// longjmp and siglongjmp abandon traced frames a million times inside one long-lived call.
// build: cc -O2 -g -fno-optimize-sibling-calls {src} -o {out}
// trace: driver middle leave
// expect: driver calls=1 returns=1
// expect: middle calls=1000001 returns=1
// expect: leave calls=1000001 returns=1
#include <setjmp.h>
#include <stdio.h>

enum how { BY_RETURN, BY_LONGJMP, BY_SIGLONGJMP };

static jmp_buf plain;
static sigjmp_buf with_mask;
static int landings;

__attribute__((noipa)) int leave(enum how how)
{
    if (how == BY_LONGJMP)
        longjmp(plain, 1);
    if (how == BY_SIGLONGJMP)
        siglongjmp(with_mask, 1);
    return 40;
}

__attribute__((noipa)) int middle(enum how how)
{
    return leave(how) + 1;
}

__attribute__((noipa)) int driver(void)
{
    while (landings < 900000) {
        if (setjmp(plain) == 0)
            return -middle(BY_LONGJMP);
        landings++;
    }
    while (landings < 1000000) {
        if (sigsetjmp(with_mask, 1) == 0)
            return -middle(BY_SIGLONGJMP);
        landings++;
    }
    return middle(BY_RETURN) + 1;
}

int main(void)
{
    int result = driver();
    printf("result %d, landings %d\n", result, landings);
    return result != 42 || landings != 1000000;
}
