// Mutual tail recursion ten million calls deep, which needs only constant memory.
// build: cc -O2 -g {src} -o {out}
// trace: is_even is_odd
// expect: is_even calls=5000001
// expect: is_odd calls=5000000
#include <stdio.h>

__attribute__((noipa)) int is_odd(long n);
__attribute__((noipa)) int is_even(long n)
{
    return n == 0 ? 1 : is_odd(n - 1);
}
__attribute__((noipa)) int is_odd(long n)
{
    return n == 0 ? 0 : is_even(n - 1);
}

// Private memory only: shared and file-backed pages do not count.
static long anonymous_kib(void)
{
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "RssAnon: %ld", &kib);
    fclose(status);
    return kib;
}

int main(void)
{
    long before = anonymous_kib();
    int even = is_even(10000000);
    int bounded = anonymous_kib() - before < 64 * 1024;
    printf("even %d, memory bounded %d\n", even, bounded);
    return !(even && bounded);
}
