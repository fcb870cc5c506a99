// Strict seccomp allows only read, write and exit, and makes rdtsc fault. Buffers fill under it.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=300000 returns=300000
#include "../case.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work_times(300000);
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}
