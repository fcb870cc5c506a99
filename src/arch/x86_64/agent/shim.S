// A shim's way into and out of a call. The C code that it calls touches no vector register, so only
// the general ones are kept here.
#include "shim_layout.h"

    .intel_syntax noprefix

#define SAVED(dwarf_number) qword ptr [rsp + SHIM_HIT_BYTES + 8 * dwarf_number]
#define HIT_FRAME qword ptr [rsp]
#define RECORD_RETURN_ADDRESS qword ptr [r15]
#define RECORD_CALLER_REGISTER qword ptr [r15 + 8]
#define RECORD_ON_RETURN qword ptr [r15 + 16]

    .macro private name
    .globl \name
    .hidden \name
\name:
    .endm

// Builds a struct hit below the return address.
    .macro save
    sub rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset SHIM_FRAME_BYTES
    mov SAVED(0), rax
    mov SAVED(1), rdx
    mov SAVED(2), rcx
    mov SAVED(3), rbx
    mov SAVED(4), rsi
    mov SAVED(5), rdi
    mov SAVED(6), rbp
    mov SAVED(8), r8
    mov SAVED(9), r9
    mov SAVED(10), r10
    mov SAVED(12), r12
    mov SAVED(13), r13
    mov SAVED(14), r14
    mov SAVED(15), r15
    lea rax, [rsp + SHIM_FRAME_BYTES]
    mov SAVED(7), rax
    mov HIT_FRAME, rax
    mov rdi, rsp
    .endm

    .macro restore
    mov rax, SAVED(0)
    mov rdx, SAVED(1)
    mov rcx, SAVED(2)
    mov rsi, SAVED(4)
    mov rdi, SAVED(5)
    mov r8, SAVED(8)
    mov r9, SAVED(9)
    mov r10, SAVED(10)
    .endm

    .macro caller_register_is_in_record
    .cfi_escape 0x10, 15, 2, 0x7f, 8 // DW_CFA_expression r15: DW_OP_breg15 8
    .endm

// Calls r11 in the caller's own frame, with the record in r15. arch/resident.h says why there are
// two, which differ in their canonical frame address.
    .macro thunk name, cfa_offset
    .p2align 4
\name:
    .cfi_startproc
    .cfi_def_cfa_offset SHIM_FRAME_BYTES + 8
    .cfi_rel_offset r15, SHIM_HIT_BYTES + 8 * 15
    mov r15, rdx
    restore
    add rsp, SHIM_FRAME_BYTES + 8
    .cfi_def_cfa_offset \cfa_offset
    .cfi_escape 0x16, 7, 2, 0x30 + \cfa_offset, 0x1c // DW_CFA_val_expression rsp: CFA - cfa_offset
    .cfi_escape 0x10, 16, 2, 0x7f, 0                 // DW_CFA_expression rip: DW_OP_breg15 0
    caller_register_is_in_record
    call r11
    jmp leave_call
    .cfi_endproc
    .endm

    .text
// Each entry point jumps here, with its struct shim_function in r11.
    .p2align 6
    private graft_shim_enter
    .cfi_startproc
    save
    mov rsi, r11
    call graft_shim_on_entry
    mov r11, rax
    test rdx, rdx
    jz 1f
    cmp byte ptr [rip + graft_shim_has_libunwind], 0
    jz usual_thunk
    jmp thunk_for_libunwind
1:  restore
    add rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset -SHIM_FRAME_BYTES
    jmp r11
    .cfi_endproc

    private graft_shim_thunks
    thunk usual_thunk, 4
    thunk thunk_for_libunwind, 0
    private graft_shim_thunks_end

    .p2align 4
leave_call:
    .cfi_startproc
    .cfi_def_cfa_offset 0
    .cfi_escape 0x10, 16, 2, 0x7f, 0
    caller_register_is_in_record
    push RECORD_RETURN_ADDRESS
    .cfi_def_cfa_offset 8
    .cfi_offset rip, -8
    save
    mov rsi, r15
    call graft_shim_on_return
    restore
    add rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset -SHIM_FRAME_BYTES
    push RECORD_CALLER_REGISTER
    .cfi_adjust_cfa_offset 8
    .cfi_offset r15, -16
    mov RECORD_ON_RETURN, 0 // another thread may take the record from here on
    pop r15
    .cfi_adjust_cfa_offset -8
    .cfi_restore r15
    ret
    .cfi_endproc

// void graft_shim_call_foreign(void (*function)(void *), void *argument, struct cpu_state state,
//                              uint64_t top)
#define XSAVE_HEADER_AT 512
    private graft_shim_call_foreign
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
    private graft_shim_memcpy
    .cfi_startproc
    mov rax, rdi
    mov rcx, rdx
    rep movsb
    ret
    .cfi_endproc

    private graft_shim_memset
    .cfi_startproc
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
