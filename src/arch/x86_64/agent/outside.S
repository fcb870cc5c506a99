    .intel_syntax noprefix

// uint64_t cpu_call_outside(a, b, c, d, function, vectors, top)
//
// Calls ordinary code, and keeps every vector and mask register. That takes a tenth of the time of
// xsavec. Upper halves that were zero are cleared again and not loaded, since dirty ones would slow
// down the program's SSE code.
//
// With AVX-512 the stores are most of the cost, and most programs use those registers only through
// the C library, which takes the first few at half their width. So each group is kept only as wide
// as any of it is not zero.
#define LOW 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define MIDDLE 18, 19, 20, 21, 22, 23
#define HIGH 24, 25, 26, 27, 28, 29, 30, 31
#define MASKS 0, 1, 2, 3, 4, 5, 6, 7
#define VECTORS_AVX 1

// The frame with AVX-512. The low registers come first.
#define SCRATCH_AT 16*64
#define MIDDLE_AT 18*64
#define HIGH_AT 24*64
#define MASKS_AT 32*64
#define MIDDLE_USED_AT 33*64
#define HIGH_USED_AT MIDDLE_USED_AT + 1
#define FRAME_BYTES 34*64

#define ANY 0xfe // the truth table of a | b | c
#define BEYOND_XMM 0xfc
#define BEYOND_YMM 0xf0

.macro save move, name, bytes, start, numbers:vararg
    .set .Lat, \start
    .irp n, \numbers
    \move [rsp + .Lat], \name\n
    .set .Lat, .Lat + \bytes
    .endr
.endm

.macro load move, name, bytes, start, numbers:vararg
    .set .Lat, \start
    .irp n, \numbers
    \move \name\n, [rsp + .Lat]
    .set .Lat, .Lat + \bytes
    .endr
.endm

// Sets a bit for each word of the vector that is not zero.
.macro find_used bits, vector
    vptestmq k1, \vector, \vector
    kmovw \bits, k1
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
    sub rsp, FRAME_BYTES
    save kmovq, k, 8, MASKS_AT, MASKS
    save vmovaps, zmm, 64, SCRATCH_AT, 16, 17
    vporq zmm16, zmm18, zmm19
    vporq zmm17, zmm24, zmm25
    vpternlogq zmm16, zmm20, zmm21, ANY
    vpternlogq zmm17, zmm26, zmm27, ANY
    vpternlogq zmm16, zmm22, zmm23, ANY
    vpternlogq zmm17, zmm28, zmm29, ANY
    vpternlogq zmm17, zmm30, zmm31, ANY
    find_used r10d, zmm16
    find_used r11d, zmm17
    vporq zmm16, zmm0, zmm1
    vporq zmm17, zmm2, zmm3
    vpternlogq zmm16, zmm4, zmm5, ANY
    vpternlogq zmm17, zmm6, zmm7, ANY
    vpternlogq zmm16, zmm8, zmm9, ANY
    vpternlogq zmm17, zmm10, zmm11, ANY
    vpternlogq zmm16, zmm12, zmm13, ANY
    vpternlogq zmm16, zmm14, zmm15, ANY
    vporq zmm16, zmm16, zmm17
    find_used eax, zmm16
    mov [rsp + MIDDLE_USED_AT], r10b
    mov [rsp + HIGH_USED_AT], r11b

    test r10b, BEYOND_YMM
    jnz .Lsave_middle_whole
    save vmovaps, ymm, 32, MIDDLE_AT, MIDDLE
.Lsave_high:
    test r11b, r11b
    jnz .Lsave_used_high
.Lsave_low:
    test al, BEYOND_XMM
    jnz .Lcall_with_low_whole
    save vmovaps, xmm, 16, 0, LOW
    call r8
    vzeroupper
    load vmovaps, xmm, 16, 0, LOW
.Lload_middle:
    test byte ptr [rsp + MIDDLE_USED_AT], BEYOND_YMM
    jnz .Lload_middle_whole
    load vmovaps, ymm, 32, MIDDLE_AT, MIDDLE
.Lload_high:
    cmp byte ptr [rsp + HIGH_USED_AT], 0
    jnz .Lload_used_high
    .irp n, HIGH
    vpxord xmm\n, xmm\n, xmm\n
    .endr
.Lload_rest:
    load vmovaps, zmm, 64, SCRATCH_AT, 16, 17
    load kmovq, k, 8, MASKS_AT, MASKS
    return

.Lsave_middle_whole:
    save vmovaps, zmm, 64, MIDDLE_AT, MIDDLE
    jmp .Lsave_high
.Lload_middle_whole:
    load vmovaps, zmm, 64, MIDDLE_AT, MIDDLE
    jmp .Lload_high

.Lsave_used_high:
    test r11b, BEYOND_YMM
    jnz 1f
    save vmovaps, ymm, 32, HIGH_AT, HIGH
    jmp .Lsave_low
1:  save vmovaps, zmm, 64, HIGH_AT, HIGH
    jmp .Lsave_low
.Lload_used_high:
    test byte ptr [rsp + HIGH_USED_AT], BEYOND_YMM
    jnz 1f
    load vmovaps, ymm, 32, HIGH_AT, HIGH
    jmp .Lload_rest
1:  load vmovaps, zmm, 64, HIGH_AT, HIGH
    jmp .Lload_rest

.Lcall_with_low_whole:
    save vmovaps, zmm, 64, 0, LOW
    vzeroupper
    call r8
    load vmovaps, zmm, 64, 0, LOW
    jmp .Lload_middle
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
