// COUNT functions, all tiny, and a main that calls none of them.
    .text
    .macro function
    .type f\@, @function
f\@:
    ret
    .size f\@, 1
    .endm

    .rept COUNT
    function
    .endr

    .globl main
    .type main, @function
main:
    xor %eax, %eax
    ret
    .size main, . - main

    .section .note.GNU-stack, "", @progbits
