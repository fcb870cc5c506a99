// A static program without libc, and so without a thread pointer.
// build: cc -O2 -g -static -nostdlib -fno-stack-protector {src} -o {out}
// trace: work
// expect: work calls=1000 returns=1000
#include "../case.h"

#include <sys/syscall.h>

__attribute__((force_align_arg_pointer)) void _start(void)
{
    long wrong = 0;
    for (long i = 0; i < 1000; i++)
        wrong |= work(i) != i * 1000 + 1;
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(wrong));
}
