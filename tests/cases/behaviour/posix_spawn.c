// posix_spawn starts copies of the program, directly and through a shell.
// build: cc -O2 -g {src} -o {out}
// trace: spawn work
// expect: spawn calls=10 returns=10
// expect: work calls=1000 returns=1000
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

extern char **environ;

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) int spawn(char *const arguments[])
{
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0)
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
    for (int i = 0; i < 5; i++) {
        wrong += spawn((char *[]){argv[0], "worker", NULL}) != 0;
        wrong += spawn((char *[]){"/bin/sh", "-c", "\"$0\" worker", argv[0], NULL}) != 0;
    }
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
