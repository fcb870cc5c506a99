// Children made behind libc's back, which keep their parent's thread pointer.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=300100 returns=300100
#include "../case.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

static char stack[64 * 1024];

static int run(void *unused)
{
    work_times(100000);
    return 0;
}

int main(void)
{
    work_times(100);
    pid_t copy = syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (copy == 0)
        _exit(run(NULL));
    pid_t sharer = clone(run, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    run(NULL);
    expect_success_of(copy);
    expect_success_of(sharer);
}
