// Forbids itself mmap() before its first traced call. It fails if graft has taken more than 40 MiB
// of its address space by then.
#include "../../cases/case.h"
#include "../../cases/seccomp.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

__attribute__((noipa)) long leaf(long n)
{
    return n * 1000 + 1;
}

__attribute__((noipa)) long scoped(long n)
{
    return leaf(n) + 1;
}

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    size_t size = limit.rlim_cur - (40 << 20);
    CHECK(munmap(mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size) == 0);

    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        DENY(mmap),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    _exit(leaf(0) + scoped(0) != 3);
}
