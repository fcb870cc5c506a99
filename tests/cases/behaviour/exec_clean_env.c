// The program replaces itself with a fresh copy that has an empty environment.
// build: cc -O2 -g {src} -o {out}
// trace: work restart
// expect: work calls=2000 returns=2000
// expect: restart calls=1 returns=0
#include <stdio.h>
#include <unistd.h>

extern char **environ;

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) int restart(char *self)
{
    execve(self, (char *[]){self, "again", NULL}, (char *[]){NULL});
    return 1;
}

int main(int argc, char **argv)
{
    int wrong = 0;
    for (int i = 0; i < 1000; i++)
        wrong += work(i) != i * 1000 + 1;
    if (argc == 1)
        return wrong != 0 || restart(argv[0]);

    int empty = environ[0] == NULL;
    printf("wrong %d, environment empty %d\n", wrong, empty);
    return wrong != 0 || !empty;
}
