// The program confines itself to a few system calls, on pain of death, and then keeps working.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=201000 returns=201000
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

__attribute__((noipa)) long work(long x)
{
    return x * 1000 + 1;
}

static int count_wrong(long calls)
{
    int wrong = 0;
    for (long i = 0; i < calls; i++)
        wrong += work(i) != i * 1000 + 1;
    return wrong;
}

static int confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(read),
        ALLOW(write),
        ALLOW(clock_gettime),
        ALLOW(rt_sigreturn),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

int main(void)
{
    int wrong = count_wrong(1000);
    if (!confine())
        return 1;
    wrong += count_wrong(200000);

    char line[32];
    int length = snprintf(line, sizeof line, "wrong %d\n", wrong);
    return write(STDOUT_FILENO, line, length) != length || wrong != 0;
}
