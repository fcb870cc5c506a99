// A first filter keeps graft from reading the second, which kills for nearly every call.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=100 returns=100
#include "../case.h"
#include "../seccomp.h"

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void install(struct sock_filter *rules, size_t bytes)
{
    struct sock_fprog program = {(unsigned short)(bytes / sizeof *rules), rules};
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(void)
{
    struct sock_filter first[] = {LOAD_NUMBER, DENY(process_vm_readv),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_filter second[] = {LOAD_NUMBER, ALLOW(write), ALLOW(exit_group),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    install(first, sizeof first);
    install(second, sizeof second);
    work_times(100);
    _exit(write(STDOUT_FILENO, "ok\n", 3) != 3);
}
