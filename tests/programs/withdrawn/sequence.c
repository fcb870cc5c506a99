// Spins inside a restartable sequence until SIGINT, and fails if the kernel has lost track of that.
#include "cached.h"

static volatile int is_done;

static void finish(int number)
{
    is_done = 1;
}

int main(void)
{
    static struct rseq_cs section;
    watch_syscalls();
    signal(SIGINT, finish);
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    work_times(1);
    while (!is_done) {
        int is_lost = 1;
        __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, 8(%1)\n"
                         "movq $2f - 1f, 16(%1)\n"
                         "lea 3f(%%rip), %%rax; mov %%rax, 24(%1)\n"
                         "mov %1, %%fs:8(%2)\n"
                         "1: cmpq $0, %%fs:8(%2); jne 1b\n"
                         "2: jmp 4f; .long %c3\n"
                         "3: xor %0, %0\n"
                         "4:"
                         : "+r"(is_lost)
                         : "r"(&section), "r"(__rseq_offset), "i"(RSEQ_SIG)
                         : "rax", "memory", "cc");
        CHECK(!is_lost);
    }
}
