// One function that is called often and one that takes long, until a file named "stop" appears.
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) int often(int n)
{
    return n * 1000 + 1;
}

__attribute__((noipa)) int slowly(void)
{
    return usleep(5000) + 1;
}

int main(void)
{
    puts("the ticker runs");
    fflush(stdout);
    while (access("stop", F_OK) != 0) {
        for (int i = 0; i < 50; i++)
            often(i);
        slowly();
    }
    return 0;
}
