// Makes a system call that Debian 12's headers lack, and some that no kernel has yet.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { FCHMODAT2 = 452 };

int main(void)
{
    syscall(FCHMODAT2, -1, "nowhere", 0, 0);
    printf("%d\n", errno);
    static const long numbers[] = {1000, 1001, -1};
    for (int i = 0; i < 3; i++)
        syscall(numbers[i], 1L, 2L, 3L, 4L, 5L, 6L);
}
