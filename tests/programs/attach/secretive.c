// Makes itself not dumpable, and calls work() until its input ends.
#include <stdio.h>
#include <sys/prctl.h>

__attribute__((noipa)) int work(int x)
{
    return x + 1;
}

int main(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    puts("ready");
    fflush(stdout);
    int count = 0;
    while (getchar() != EOF)
        count = work(count);
    printf("%d calls\n", count);
}
