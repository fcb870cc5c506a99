// A vfork child enters a traced function on its parent's stack and execs without returning.
// build: cc -O2 -g {src} -o {out}
// trace: run_child become_worker work
// expect: run_child calls=10 returns=10
// expect: become_worker calls=10 returns=0
// expect: work calls=1000 returns=1000
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) void become_worker(const char *self)
{
    execl(self, self, "worker", (char *)NULL);
    _exit(127);
}

__attribute__((noipa)) int run_child(const char *self)
{
    pid_t child = vfork();
    if (child == 0)
        become_worker(self);
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv)
{
    int wrong = 0;
    if (argc > 1) {
        for (int i = 0; i < 100; i++)
            wrong += work(i) != i * 1000 + 1;
        return wrong != 0;
    }
    for (int i = 0; i < 10; i++)
        wrong += run_child(argv[0]) != 0;
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
