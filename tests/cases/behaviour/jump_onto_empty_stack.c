// A switch of stacks jumps to a function with the stack pointer at the very end of a mapping.
// build: cc -O2 -g {src} -o {out}
// trace: switch_to arrive work
// expect: work calls=1
#include "../case.h"

#include <sys/mman.h>

enum { STACK_BYTES = 1 << 16 };

void switch_to(void *stack, void (*function)(void));
void arrive(void);

KEEP void finish(void)
{
    exit(work(0) != 1);
}

__asm__(".text; .globl switch_to, arrive; .type switch_to, @function; .type arrive, @function;"
        "switch_to: nopl 1(%rax, %rax); mov %rdi, %rsp; nopl 1(%rax, %rax); jmp *%rsi;"
        ".size switch_to, . - switch_to;"
        "arrive: nopl 1(%rax, %rax); call finish; .size arrive, . - arrive");

int main(void)
{
    char *stack =
        mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack + STACK_BYTES, STACK_BYTES, PROT_NONE) == 0);
    switch_to(stack + STACK_BYTES, arrive);
}
