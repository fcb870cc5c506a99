// Waits, with a timeout, under a seccomp filter that kills it for any call that it does not make
// itself. With an argument, only a second thread does so.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

__attribute__((noipa)) int work(int x)
{
    return x * 7 + 3;
}

static void *run(void *unused)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(write),
        ALLOW(poll),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0 ||
        write(STDOUT_FILENO, "ready\n", 6) != 6 ||
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 600000) != 1)
        _exit(1);
    _exit(work(1) != 10 || write(STDOUT_FILENO, "all right\n", 10) != 10);
    return unused;
}

int main(int count, char **words)
{
    (void)words;
    pthread_t thread;
    if (count > 1 && pthread_create(&thread, NULL, run, NULL) == 0)
        pthread_join(thread, NULL);
    run(NULL);
}
