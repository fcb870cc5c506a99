// forbid WHAT COMMAND...: runs the command where "ptrace" fails, as in many containers; or where
// "execmem" does, the mapping of anonymous executable memory, as under SELinux.
#include "../../cases/case.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define FAIL(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter no_ptrace[] = {
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
    FAIL(EPERM),
    ALLOW,
};

static struct sock_filter no_execmem[] = {
    LOAD(nr),      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
    LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 3),
    LOAD(args[3]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_ANONYMOUS, 0, 1),
    FAIL(EACCES),  ALLOW,
};

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    struct sock_fprog program = {sizeof no_ptrace / sizeof *no_ptrace, no_ptrace};
    if (strcmp(argv[1], "execmem") == 0)
        program = (struct sock_fprog){sizeof no_execmem / sizeof *no_execmem, no_execmem};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    execvp(argv[2], argv + 2);
    return 1;
}
