// Functions whose names would be code if they were not quoted. Each returns 1.
    .text
    .globl "a\"; int b = system(\"c\"); /*", "*/ $(shell touch hacked) `touch hacked`\\", "rax"
    .set "a\"; int b = system(\"c\"); /*", first
    .set "*/ $(shell touch hacked) `touch hacked`\\", second
    .set "rax", third
    .irp label, first, second, third
    .type \label, @function
\label:
    mov $1, %eax
    ret
    .size \label, . - \label
    .endr
    .section .note.GNU-stack, "", @progbits
