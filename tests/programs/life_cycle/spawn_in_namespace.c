// Starts itself in a new PID namespace from a child that shares its memory, as Go's runtime does.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int work(int x)
{
    return x * 7 + 3;
}

static int execute(void *path)
{
    work(1);
    return execl(path, path, "again", NULL);
}

int main(int count, char **words)
{
    if (count > 1)
        return work(2) != 17;
    static char stack[65536];
    int flags = CLONE_VM | CLONE_VFORK | CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD;
    int status = -1;
    pid_t child = clone(execute, stack + sizeof stack, flags, words[0]);
    printf("%d\n", child);
    return waitpid(child, &status, 0) != child || status != 0;
}
