// fork inside a traced function, which then returns in both processes.
// build: cc -O2 -g {src} -o {out}
// trace: split work
// expect: split calls=10 returns=20
// expect: work calls=2100 returns=2100
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int work(int x)
{
    return x * 1000 + 1;
}
__attribute__((noipa)) int split(void)
{
    return fork() == 0;
}

static int count_wrong(void)
{
    int wrong = 0;
    for (int i = 0; i < 100; i++)
        wrong += work(i) != i * 1000 + 1;
    return wrong;
}

int main(void)
{
    int wrong = count_wrong();
    for (int i = 0; i < 10; i++) {
        if (split())
            exit(count_wrong());
        wrong += count_wrong();
    }
    int children = 0;
    for (int status; wait(&status) > 0; children++)
        wrong += status != 0;
    printf("wrong %d, children %d\n", wrong, children);
    return wrong != 0 || children != 10;
}
