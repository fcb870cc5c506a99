// Spends nearly all of its time inside malloc(), until its input ends.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) double churn(double x)
{
    void *volatile block = malloc(5000);
    free(block);
    return x * 2;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, 0))
        for (int i = 0; i < 1000; i++)
            if (churn(i) != 2 * i)
                return 1;
    return 0;
}
