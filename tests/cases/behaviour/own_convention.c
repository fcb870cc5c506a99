// Assembly that passes flags and callee-saved registers in and out, and checks its return addresses.
// build: cc -O2 -g {src} -o {out}
// trace: add_carry dispatch popper with_table
// expect: add_carry calls=100 returns=100
// expect: dispatch calls=100 returns=100 left_by_jump=100
// expect: popper calls=100 returns=100
// expect: with_table calls=100 returns=100
#include "../case.h"

long drive(long x);

#define FUNCTION(name, body)                                                                       \
    ".p2align 4; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc; " body   \
    "; .cfi_endproc; .size " #name ", . - " #name "\n"
#define BARE(name, body)                                                                           \
    ".p2align 4; .globl " #name "; .type " #name ", @function; " #name ": " body "; .size " #name  \
    ", . - " #name "\n"

// clang-format off
__asm__(".text\n"
    FUNCTION(add_carry, "adc $0, %r15; nopl (%rax); stc; ret")
    FUNCTION(dispatch, "inc %r15; mov %rbx, %r14; jmp *%rbx")
    // As a collector would, it knows each caller by its return address.
    FUNCTION(check_caller, "lea known_caller(%rip), %rax; cmp %rax, (%rsp); je 1f; ud2; 1: ret")
    BARE(popper, "add 8(%rsp), %r15; pop %rcx; add $16, %rsp; push %rcx; ret")
    BARE(with_table, "add 1f(%rip), %r15; jmp 2f; 1: .quad 0xc3c3c3c3c3c3c3c3; "
                     "2: movabs $0xc3c3c3c3c3c3c3c3, %rax; sub %rax, %r15; ret")
    BARE(drive,
         "push %rbx; push %r14; push %r15; mov %rdi, %r15; "
         "stc; call add_carry; adc $0, %r15; "
         "lea check_caller(%rip), %rbx; call dispatch; known_caller: "
         "push $0; push $10; call popper; call with_table; "
         "mov %r15, %rax; pop %r15; pop %r14; pop %rbx; ret"));
// clang-format on

int main(void)
{
    for (long i = 0; i < 100; i++)
        CHECK(drive(i) == i + 13);
}
