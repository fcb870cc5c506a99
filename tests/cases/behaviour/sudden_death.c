// Children end by _exit, abort and SIGKILL straight after their calls, with no exit handlers run.
// build: cc -O2 -g {src} -o {out}
// trace: before_exit before_abort before_kill die
// expect: before_exit calls=1000 returns=1000
// expect: before_abort calls=1000 returns=1000
// expect: before_kill calls=1000 returns=1000
// expect: die calls=3 returns=0
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int before_exit(int x)
{
    return x * 1000 + 1;
}
__attribute__((noipa)) int before_abort(int x)
{
    return x * 1000 + 1;
}
__attribute__((noipa)) int before_kill(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) void die(int signal_number)
{
    if (signal_number == SIGABRT)
        abort();
    if (signal_number == SIGKILL)
        raise(SIGKILL);
    _exit(7);
}

static int dies_as_asked(int (*work)(int), int signal_number)
{
    if (fork() == 0) {
        for (int i = 0; i < 1000; i++)
            if (work(i) != i * 1000 + 1)
                _exit(1);
        die(signal_number);
    }
    int status = -1;
    wait(&status);
    if (signal_number == 0)
        return WIFEXITED(status) && WEXITSTATUS(status) == 7;
    return WIFSIGNALED(status) && WTERMSIG(status) == signal_number;
}

int main(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int exited = dies_as_asked(before_exit, 0);
    int aborted = dies_as_asked(before_abort, SIGABRT);
    int killed = dies_as_asked(before_kill, SIGKILL);
    printf("exited %d, aborted %d, killed %d\n", exited, aborted, killed);
    return !(exited && aborted && killed);
}
