// Steps through its own calls and keeps a shadow stack, as a processor with CET does. Prints how
// many returns it saw, and how many of those did not match their call.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <ucontext.h>

#define FUNCTION(name, body)                                                                       \
    int name(int (*)(void));                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name              \
            ": .cfi_startproc; " body "; .cfi_endproc; .size " #name ", . - " #name                \
            "; .p2align 5")
#define PUSH "push %rbx; .cfi_adjust_cfa_offset 8; "
#define POP "pop %rbx; .cfi_adjust_cfa_offset -8; "

FUNCTION(leaf, "mov $1, %eax; ret");
FUNCTION(tail_call, "xor %eax, %eax; xor %edx, %edx; xor %ecx, %ecx; jmp leaf");
// A short jump spares the call.
FUNCTION(call_soon, PUSH "xor %eax, %eax; call leaf; " POP "ret");
// A jump over the ENDBR64 does.
FUNCTION(call_after_endbr, "endbr64; " PUSH "call leaf; " POP "ret");
// No jump does.
FUNCTION(call_at_once, PUSH "call leaf; " POP "ret");
FUNCTION(indirect_call, PUSH "xor %eax, %eax; call *%rdi; " POP "ret");

enum { TRAP_FLAG = 0x100 };

static greg_t shadow[256];
static volatile int depth, returns, mismatches, has_called;

static void step(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    greg_t top = *(const greg_t *)registers[REG_RSP];
    if (has_called)
        shadow[depth++] = top;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    while (*code == 0xf2 || *code == 0xf3 || *code == 0x3e || *code == 0x67 || *code >> 4 == 4)
        code++; // prefixes
    has_called = code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
    if (code[0] == 0xc3 || code[0] == 0xc2) {
        returns++;
        mismatches += !depth || shadow[--depth] != top;
    }
}

static int one(void)
{
    return 1;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    int sum = 0;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq; nop" : : "i"(TRAP_FLAG) : "memory", "cc");
    for (int i = 0; i < 3; i++)
        sum += tail_call(one) + call_soon(one) + call_after_endbr(one) + call_at_once(one) +
               indirect_call(one);
    __asm__ volatile("pushfq; andq %0, (%%rsp); popfq" : : "i"(~TRAP_FLAG) : "memory", "cc");
    printf("%d %d %d %d\n", sum, returns, mismatches, depth);
}
