// Jumps to a function on a new stack, which has no return address and no page above it.
#include "../../cases/case.h"

#include <sys/mman.h>

enum { STACK_BYTES = 1 << 16 };

void on_empty_stack(void);
__asm__(".text\n.globl on_empty_stack\n.type on_empty_stack, @function\non_empty_stack:\n"
        ".cfi_startproc\nmov $231, %eax\nxor %edi, %edi\nsyscall\n" // exit_group(0)
        "ret\n.cfi_endproc\n.size on_empty_stack, . - on_empty_stack");

int main(void)
{
    char *stack = mmap(NULL, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(stack + STACK_BYTES), "r"(on_empty_stack));
}
