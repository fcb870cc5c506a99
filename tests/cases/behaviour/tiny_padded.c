// Functions of one to four bytes, each followed by alignment padding.
// build: cc -O2 -g -fcf-protection=none {src} -o {out}
// trace: one_byte two_bytes three_bytes four_bytes
// expect: one_byte calls=1000 returns=1000
// expect: two_bytes calls=1000 returns=1000
// expect: three_bytes calls=1000 returns=1000
// expect: four_bytes calls=1000 returns=1000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function\n" #name              \
            ": .cfi_startproc\n" body "\n.cfi_endproc\n"                                           \
            ".size " #name ", . - " #name "; .p2align 4")

void one_byte(void);
void two_bytes(void);
int three_bytes(int x);
int four_bytes(int x);

FUNCTION(one_byte, "ret");
FUNCTION(two_bytes, "rep ret");
FUNCTION(three_bytes, "mov %edi, %eax; ret");
FUNCTION(four_bytes, "lea 1(%rdi), %eax; ret");

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 1000; i++) {
        one_byte();
        two_bytes();
        sum += three_bytes(i) + four_bytes(i);
    }
    printf("sum %ld\n", sum);
    return sum != 1000000;
}
