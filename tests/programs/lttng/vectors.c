// Keeps values in the AVX-512 registers across calls of work(), with each group of them as wide as
// it may be, or zero. Prints how many calls it has made.
//
// LTTng-UST calls clock_gettime(), which here changes them all.
#include "../../cases/case.h"

#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#define EACH(numbers, instruction) ".irp n, " numbers "\n" instruction "\n.endr\n"
#define MASKS "0,1,2,3,4,5,6,7"
#define VECTORS MASKS ",8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

struct registers {
    uint64_t vectors[32][8], masks[8];
};

int clock_gettime(clockid_t clock, struct timespec *now)
{
    __asm__ volatile(EACH(VECTORS, "vpternlogq $0xff, %zmm\\n, %zmm\\n, %zmm\\n")
                         EACH(MASKS, "kxnorq %k\\n, %k\\n, %k\\n"));
    return (int)syscall(SYS_clock_gettime, clock, now);
}

void call_between(const struct registers *before, struct registers *after);
// clang-format off
__asm__("call_between:\n"
        "push %rsi\n"
        EACH(VECTORS, "vmovups 64 * \\n(%rdi), %zmm\\n")
        EACH(MASKS, "kmovq 64 * 32 + 8 * \\n(%rdi), %k\\n")
        "call work\n"
        "pop %rsi\n"
        EACH(VECTORS, "vmovups %zmm\\n, 64 * \\n(%rsi)")
        EACH(MASKS, "kmovq %k\\n, 64 * 32 + 8 * \\n(%rsi)")
        "vzeroupper\n"
        "ret");
// clang-format on

static long calls;

static void check(const struct registers *before)
{
    struct registers after;
    call_between(before, &after);
    CHECK(memcmp(before, &after, sizeof after) == 0);
    calls++;
}

int main(void)
{
    static const int widths[] = {0, 2, 4, 8}; // in words
    for (int choice = 0; choice < 4 * 4 * 4; choice++) {
        struct registers before = {0};
        for (int n = 0; n < 32; n++)
            for (int word = 0; word < widths[choice >> (n < 16 ? 0 : n < 24 ? 2 : 4) & 3]; word++)
                before.vectors[n][word] = 1 + 8 * n + word;
        for (int n = 0; n < 8; n++)
            before.masks[n] = (uint64_t)choice << 56 | n;
        check(&before);
    }
    for (int n = 0; n < 32; n++) {
        for (int word = 0; word < 8; word++) {
            struct registers before = {0};
            before.vectors[n][word] = 1ULL << 63;
            check(&before);
        }
    }
    printf("%ld\n", calls);
}
