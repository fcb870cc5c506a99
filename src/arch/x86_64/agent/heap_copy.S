    .intel_syntax noprefix
#include "heap_layout.h"

// See cpu.h. rdi: to, rsi: from, rdx: size, rcx: stop bits, r8: the cache, r9: the epoch's address.
    .text
    .p2align 4
    .globl cpu_copy_cached, cpu_copy_cached_start, cpu_copy_cached_end, cpu_copy_cached_abort
    .hidden cpu_copy_cached, cpu_copy_cached_start, cpu_copy_cached_end, cpu_copy_cached_abort
    .type cpu_copy_cached, @function
cpu_copy_cached:
    .cfi_startproc
    mov r10, rsi
    shr r10, HEAP_COPY_PAGE_BITS
    mov r11, [r8 + HEAP_COPY_SECTION_AT]
    cmp qword ptr fs:[r11], 0
    jne .Lprograms_own
    mov fs:[r11], r8 // the section must begin at the very next instruction
cpu_copy_cached_start:
    // The taint comes first, since the tracer clears taints once the epoch has changed.
    mov eax, r10d
    and eax, (1 << HEAP_COPY_MARK_BITS) - 1
    shr eax, 6
    mov rax, [r8 + rax * 8 + HEAP_COPY_TAINTED]
    bt rax, r10
    jc cpu_copy_cached_abort
    mov eax, r10d
    and eax, (1 << HEAP_COPY_TAG_BITS) - 1
    shr r10, HEAP_COPY_TAG_BITS
    add r10, [r9]
    inc r10
    cmp r10, [r8 + rax * 8 + HEAP_COPY_TAGS]
    jne cpu_copy_cached_abort

    xor eax, eax
    sub rdx, 8
    jb .Lbytes
    movabs r11, -0x0101010101010101
.Lword:
    mov r9, [rsi + rax]
    mov [rdi + rax], r9
    lea r10, [r9 + r11]
    not r9
    and r9, rcx
    and r9, r10 // its lowest bit is in the first zero byte
    jnz .Lnul_in_word
    add rax, 8
    cmp rax, rdx
    jbe .Lword
.Lbytes:
    add rdx, 8
.Lbyte:
    cmp rax, rdx
    je .Ldone
    movzx r9d, byte ptr [rsi + rax]
    mov [rdi + rax], r9b
    inc rax
    dec r9 // the top bit is now set for a zero byte alone
    and r9, rcx
    jns .Lbyte
    dec rax
    jmp .Ldone
.Lnul_in_word:
    bsf r9, r9
    shr r9d, 3
    add rax, r9
cpu_copy_cached_end:
.Ldone:
    mov r11, [r8 + HEAP_COPY_SECTION_AT]
    mov qword ptr fs:[r11], 0 // the kernel must not look at graft's memory once that is gone
    ret

.Lprograms_own: // it has armed a sequence, which must stay so
    mov rax, -1
    ret

    ud1 edi, [rip + HEAP_COPY_SIGNATURE] // ends in the signature
cpu_copy_cached_abort:
    mov rax, -1
    jmp .Ldone
    .cfi_endproc
    .size cpu_copy_cached, . - cpu_copy_cached

    .section .note.GNU-stack, "", @progbits
