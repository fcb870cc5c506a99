// Like Mono, it finds what a call is for by reading the call, and the PLT entry that it leads to.
#include "../../cases/case.h"

#include <string.h>

long managed(void);

long resolve(void)
{
    const unsigned char *after = __builtin_return_address(0);
    int distance;
    memcpy(&distance, after - sizeof distance, sizeof distance);
    CHECK(after[-5] == 0xe8 && after[distance] == 0xff);
    return after[distance + 6];
}

long (*slot)(void) = resolve;

// There is no padding for an island.
__asm__(".text; .type before, @function; before: .fill 200, 1, 0xf5; ret; .size before, . - before;"
        ".globl managed; .type managed, @function;"
        "managed: push %rax; call entry; pop %rcx; .fill 200, 1, 0xf5; ret;"
        ".size managed, . - managed;"
        ".type entry, @function; entry: jmp *slot(%rip); .long 42; .size entry, . - entry");

int main(void)
{
    printf("%ld", managed());
}
