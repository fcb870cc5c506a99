// Loops whose backward branch lands inside the first five bytes of the function.
// build: cc -O2 -g {src} -o {out}
// trace: sum_short sum_far
// expect: sum_short calls=1000 returns=1000
// expect: sum_far calls=1000 returns=1000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function\n" #name              \
            ": .cfi_startproc\n" body "\n.cfi_endproc\n"                                           \
            ".size " #name ", . - " #name "; .p2align 4")

// Both return n + (n - 1) + ... + 1; the loop head is at offset 2.
int sum_short(int n);
int sum_far(int n);

FUNCTION(sum_short, "   xor %eax, %eax\n"
                    "1: add %edi, %eax\n"
                    "   dec %edi\n"
                    "   jnz 1b\n"
                    "   ret");

FUNCTION(sum_far, "   xor %eax, %eax\n"
                  "1: add %edi, %eax\n"
                  "   .rept 50; lea 0(%rsi, %rdi), %rsi; .endr\n"
                  "   dec %edi\n"
                  "   jnz 1b\n"
                  "   ret");

int main(void)
{
    int wrong = 0;
    for (int i = 0; i < 1000; i++) {
        int n = i % 10 + 1;
        wrong += sum_short(n) != n * (n + 1) / 2;
        wrong += sum_far(n) != n * (n + 1) / 2;
    }
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
