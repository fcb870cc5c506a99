// Spends its time inside a restartable sequence, and ends if it ever runs there unguarded.
#include <stdio.h>
#include <sys/rseq.h>
#include <unistd.h>

// Returns 0 when the kernel aborts the sequence, and 1 on finding it disarmed.
int spin(volatile __u64 *armed);
__asm__(".pushsection .data\n"
        ".balign 32\n"
        "3: .quad 0, 1f, 2f - 1f, 4f\n"
        ".section .text\n"
        "spin:\n"
        "    lea 3b(%rip), %rax\n"
        "    mov %rax, (%rdi)\n"
        "1:  cmpq $0, (%rdi)\n"
        "    jne 1b\n"
        "2:  mov $1, %eax\n"
        "    ret\n"
        "    .long 0x53053053\n"
        "4:  xor %eax, %eax\n"
        "    ret\n"
        ".popsection");

__attribute__((noipa)) void work(void)
{
    __asm__ volatile("");
}

int main(void)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    if (!__rseq_size)
        return 2;
    dprintf(STDOUT_FILENO, "ready\n");
    while (!spin(&area->rseq_cs))
        work();
    return 1;
}
