// Keeps values in the AVX-512 or AVX registers across calls of work(), with each group of them as
// wide as it may be, or zero. Prints how many calls it has made.
//
// LTTng-UST calls clock_gettime(), which here changes them all.
#include "../../cases/case.h"

#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#define EACH(numbers, instruction) ".irp n, " numbers "\n" instruction "\n.endr\n"
#define FIRST "0,1,2,3,4,5,6,7"
#define LOW FIRST ",8,9,10,11,12,13,14,15"

#ifdef __AVX512BW__
enum { COUNT = 32, WORDS = 8, MASK_COUNT = 8 };
#define VECTORS LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define VECTOR "%zmm\\n"
#define FILL "vpternlogq $0xff, "
#define EACH_MASK(instruction) EACH(FIRST, instruction)
#else
enum { COUNT = 16, WORDS = 4, MASK_COUNT = 0 };
#define VECTORS LOW
#define VECTOR "%ymm\\n"
#define FILL "vcmptrueps "
#define EACH_MASK(instruction)
#endif

struct registers {
    uint64_t vectors[32][8], masks[8];
};

int clock_gettime(clockid_t clock, struct timespec *now)
{
    __asm__ volatile(EACH(VECTORS, FILL VECTOR ", " VECTOR ", " VECTOR)
                         EACH_MASK("kxnorq %k\\n, %k\\n, %k\\n"));
    return (int)syscall(SYS_clock_gettime, clock, now);
}

void call_between(const struct registers *before, struct registers *after);
// clang-format off
__asm__("call_between:\n"
        "push %rsi\n"
        EACH(VECTORS, "vmovups 64 * \\n(%rdi), " VECTOR)
        EACH_MASK("kmovq 64 * 32 + 8 * \\n(%rdi), %k\\n")
        "call work\n"
        "pop %rsi\n"
        EACH(VECTORS, "vmovups " VECTOR ", 64 * \\n(%rsi)")
        EACH_MASK("kmovq %k\\n, 64 * 32 + 8 * \\n(%rsi)")
        "vzeroupper\n"
        "ret");
// clang-format on

static long calls;

static void check(const struct registers *before)
{
    struct registers after = {0};
    call_between(before, &after);
    CHECK(memcmp(before, &after, sizeof after) == 0);
    calls++;
}

int main(void)
{
    static const int widths[] = {0, 2, 4, WORDS}; // in words
    for (int choice = 0; choice < 4 * 4 * 4; choice++) {
        struct registers before = {0};
        for (int n = 0; n < COUNT; n++)
            for (int word = 0; word < widths[choice >> (n < 16 ? 0 : n < 24 ? 2 : 4) & 3]; word++)
                before.vectors[n][word] = 1 + 8 * n + word;
        for (int n = 0; n < MASK_COUNT; n++)
            before.masks[n] = (uint64_t)choice << 56 | n;
        check(&before);
    }
    for (int n = 0; n < COUNT; n++) {
        for (int word = 0; word < WORDS; word++) {
            struct registers before = {0};
            before.vectors[n][word] = 1ULL << 63;
            check(&before);
        }
    }
    printf("%ld\n", calls);
}
