// Spends nearly all of its time inside malloc(), until its input ends. It answers each byte of
// input after one more round of calls.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
    for (;;) {
        char request = 0;
        if (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) > 0 && read(0, &request, 1) <= 0)
            return 0;
        for (int i = 0; i < 1000; i++)
            if (churn(i) != 2 * i)
                return 1;
        if (request) {
            printf("done %c\n", request);
            fflush(stdout);
        }
    }
}
