    .intel_syntax noprefix

// uint64_t cpu_call_outside(a, b, c, d, function, vectors, top)
//
// Calls ordinary code, and keeps every vector and mask register. That takes a tenth of the time of
// xsavec. Upper halves that were zero are cleared again and not loaded, since dirty ones would slow
// down the program's SSE code.
#define LOW 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define MASKS 0, 1, 2, 3, 4, 5, 6, 7
#define VECTORS_AVX 1

.macro save move, name, bytes, first, numbers:vararg
    .irp n, \numbers
    \move [rsp + (\n - \first) * \bytes], \name\n
    .endr
.endm

.macro load move, name, bytes, first, numbers:vararg
    .irp n, \numbers
    \move \name\n, [rsp + (\n - \first) * \bytes]
    .endr
.endm

.macro return
    .cfi_remember_state
    leave
    .cfi_def_cfa rsp, 8
    .cfi_restore rbp
    ret
    .cfi_restore_state
.endm

    .text
    .globl cpu_call_outside
    .hidden cpu_call_outside
    .type cpu_call_outside, @function
cpu_call_outside:
    .cfi_startproc
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    mov rax, [rbp + 16]
    test rax, rax
    cmovnz rsp, rax
    and rsp, -64
    cmp r9d, VECTORS_AVX
    ja .Lavx512
    je .Lavx
    sub rsp, 16 * 16
    save movaps, xmm, 16, 0, LOW
    call r8
    load movaps, xmm, 16, 0, LOW
    return

.Lavx:
    sub rsp, 16 * 32
    save vmovaps, ymm, 32, 0, LOW
    .irp n, LOW
    vorps ymm0, ymm0, ymm\n
    .endr
    vextractf128 xmm0, ymm0, 1
    vptest xmm0, xmm0
    vzeroupper
    jnz 1f
    call r8
    vzeroupper
    load vmovaps, xmm, 32, 0, LOW
    return
1:  call r8
    load vmovaps, ymm, 32, 0, LOW
    return

.Lavx512:
    sub rsp, 8 * 8
    save kmovq, k, 8, 0, MASKS
    sub rsp, 16 * 64
    save vmovaps, zmm, 64, 16, HIGH
    vporq zmm16, zmm0, zmm1
    vporq zmm17, zmm2, zmm3
    vpternlogq zmm16, zmm4, zmm5, 0xfe
    vpternlogq zmm17, zmm6, zmm7, 0xfe
    vpternlogq zmm16, zmm8, zmm9, 0xfe
    vpternlogq zmm17, zmm10, zmm11, 0xfe
    vpternlogq zmm16, zmm12, zmm13, 0xfe
    vpternlogq zmm17, zmm14, zmm15, 0xfe
    vporq zmm16, zmm16, zmm17
    vptestmq k1, zmm16, zmm16
    kmovd eax, k1
    test al, 0xfc
    jnz 1f
    sub rsp, 16 * 16
    save vmovaps, xmm, 16, 0, LOW
    call r8
    vzeroupper
    load vmovaps, xmm, 16, 0, LOW
    add rsp, 16 * 16
    jmp 2f
1:  sub rsp, 16 * 64
    save vmovaps, zmm, 64, 0, LOW
    vzeroupper
    call r8
    load vmovaps, zmm, 64, 0, LOW
    add rsp, 16 * 64
2:  load vmovaps, zmm, 64, 16, HIGH
    add rsp, 16 * 64
    load kmovq, k, 8, 0, MASKS
    return
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
