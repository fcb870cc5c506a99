// A shim's way to code that is not its own, and what it has in place of the C library's.
    .intel_syntax noprefix
    .text

// void graft_shim_call_foreign(void (*function)(void *), void *argument, struct cpu_state state,
//                              uint64_t top)
#define XSAVE_HEADER_AT 512
    .globl graft_shim_call_foreign
    .hidden graft_shim_call_foreign
graft_shim_call_foreign:
    .cfi_startproc
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    push rcx // the components, or 0 without XSAVE
    test r8, r8
    cmovnz rsp, r8
    sub rsp, rdx
    and rsp, -64
    mov eax, ecx
    xor edx, edx
    test eax, eax
    jz 1f
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov qword ptr [rsp + XSAVE_HEADER_AT + \offset], rdx
    .endr
    xsave64 [rsp]
    jmp 2f
1:  fxsave64 [rsp]
2:  emms // a result may be on the x87 stack, which a function expects to be empty
    mov rax, rdi
    mov rdi, rsi
    call rax
    mov eax, dword ptr [rbp - 8]
    xor edx, edx
    test eax, eax
    jz 3f
    xrstor64 [rsp]
    jmp 4f
3:  fxrstor64 [rsp]
4:  leave
    .cfi_def_cfa rsp, 8
    .cfi_restore rbp
    ret
    .cfi_endproc

// What a compiler may call on its own accord; see shim/runtime/prelude.h.
    .globl graft_shim_memcpy
    .hidden graft_shim_memcpy
graft_shim_memcpy:
    .cfi_startproc
    mov rax, rdi
    mov rcx, rdx
    rep movsb
    ret
    .cfi_endproc

    .globl graft_shim_memset
    .hidden graft_shim_memset
graft_shim_memset:
    .cfi_startproc
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
