// FUNCTIONS functions with an ordinary prologue: many_0, many_1 and so on.
    .intel_syntax noprefix

    .macro function
    .globl many_\@
    .type many_\@, @function
    .p2align 4
many_\@:
    .cfi_startproc
    push rbp
    .cfi_adjust_cfa_offset 8
    mov rbp, rsp
    imul rax, rdi, 1000 + \@
    pop rbp
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size many_\@, . - many_\@
    .endm

    .text
    .rept FUNCTIONS
    function
    .endr

    .section .note.GNU-stack, "", @progbits
