// A loop that branches back to the function's very first byte, which is not a new call.
// build: cc -O2 -g {src} -o {out}
// trace: last_node
// expect: last_node calls=1000 returns=1000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function\n" #name              \
            ": .cfi_startproc\n" body "\n.cfi_endproc\n"                                           \
            ".size " #name ", . - " #name "; .p2align 4")

struct node {
    struct node *next;
};

struct node *last_node(struct node *list);

FUNCTION(last_node, "1: mov %rdi, %rax\n"
                    "   mov (%rdi), %rdi\n"
                    "   test %rdi, %rdi\n"
                    "   jnz 1b\n"
                    "   ret");

int main(void)
{
    static struct node nodes[10];
    for (int i = 0; i < 9; i++)
        nodes[i].next = &nodes[i + 1];

    int found = 0;
    for (int i = 0; i < 1000; i++)
        found += last_node(nodes) == &nodes[9];
    printf("found %d\n", found);
    return found != 1000;
}
