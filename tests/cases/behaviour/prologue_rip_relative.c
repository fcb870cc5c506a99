// Functions that begin with a RIP-relative operand, with and without a trailing immediate.
// build: cc -O2 -g {src} -o {out}
// trace: rip_*
// expect: rip_load calls=1000 returns=1000
// expect: rip_lea calls=1000 returns=1000
// expect: rip_cmp_imm calls=1000 returns=1000
// expect: rip_store_imm calls=1000 returns=1000
// expect: rip_sse calls=1000 returns=1000
// expect: rip_jump calls=1000 returns=1000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function\n" #name              \
            ": .cfi_startproc\n" body "\n.cfi_endproc\n"                                           \
            ".size " #name ", . - " #name "; .p2align 4")

static int seven(void)
{
    return 7;
}

int value;
double half = 0.5;
int (*target)(void) = seven;

int rip_load(void), rip_cmp_imm(void), rip_jump(void);
int *rip_lea(void);
void rip_store_imm(void);
double rip_sse(double x);

FUNCTION(rip_load, "mov value(%rip), %eax; ret");
FUNCTION(rip_lea, "lea value(%rip), %rax; ret");
FUNCTION(rip_cmp_imm, "cmpl $42, value(%rip); sete %al; movzbl %al, %eax; ret");
FUNCTION(rip_store_imm, "movl $123456, value(%rip); ret");
FUNCTION(rip_sse, "mulsd half(%rip), %xmm0; ret");
FUNCTION(rip_jump, "jmp *target(%rip)");

int main(void)
{
    int wrong = 0;
    for (int i = 0; i < 1000; i++) {
        value = i;
        wrong += rip_load() != i;
        wrong += rip_lea() != &value;
        wrong += rip_cmp_imm() != (i == 42);
        rip_store_imm();
        wrong += value != 123456;
        wrong += rip_sse(i * 2) != i;
        wrong += rip_jump() != 7;
    }
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
