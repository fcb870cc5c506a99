// backtrace() from inside traced frames still finds every caller, in order, up to main.
// build: cc -O2 -g -rdynamic -fno-optimize-sibling-calls {src} -o {out}
// trace: outer middle inner
// expect: outer calls=10 returns=10
// expect: middle calls=10 returns=10
// expect: inner calls=10 returns=10
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

// Returns how many of the wanted frames appear; other frames between them are allowed.
__attribute__((noipa)) int inner(void)
{
    static const char *const wanted[] = {"inner", "middle", "outer", "main"};
    void *frames[64];
    int count = backtrace(frames, 64), found = 0;
    for (int i = 0; i < count && found < 4; i++) {
        Dl_info info;
        if (dladdr(frames[i], &info) && info.dli_sname && !strcmp(info.dli_sname, wanted[found]))
            found++;
    }
    return found;
}

__attribute__((noipa)) int middle(void)
{
    return inner() * 10;
}
__attribute__((noipa)) int outer(void)
{
    return middle() + 2;
}

int main(void)
{
    int complete = 0;
    for (int i = 0; i < 10; i++)
        complete += outer() == 42;
    printf("complete backtraces %d\n", complete);
    return complete != 10;
}
