// Tail calls into code that was made as the program ran, and into its own.
#include "../../cases/case.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { HELD_UP_MS = 200 };

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

TRACED long hand_over(long x, long (*callee)(long))
{
    usleep(x * 1000);
    return callee(x);
}

TRACED long outer(long x, long (*callee)(long))
{
    return hand_over(x + 1, callee);
}

int main(void)
{
    static const char identity[] = "\x48\x89\xf8\xc3"; // mov rax, rdi; ret
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, identity, sizeof identity);
    CHECK(outer(299, code) == 300);
    CHECK(outer(0, code) == 1);
    long start_ms = now_ms();
    CHECK(outer(1, work) == 2001);
    if (now_ms() - start_ms > HELD_UP_MS)
        fputs("held up\n", stderr);
}
