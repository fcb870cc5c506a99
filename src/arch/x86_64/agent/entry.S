    .intel_syntax noprefix
#include <sys/syscall.h>

// struct agent_exports
    .section .exports, "a"
exports:
    .long agent_hit - exports
    .long agent_start - exports
    .long remote_call - exports
    .long provider_spawn - exports
    .long unwind_table - exports
    .long provider_hit - exports

// Calls rbx(r12) for a tracer that has stopped this thread, with every signal blocked. It ends at
// the system call gadget in r13, with the result in rbx and the stack pointer at rbp. The gadget puts
// the thread back as it was, even if the tracer has died.
#define SIG_SETMASK 2
#define MASK_BYTES 8
    .text
remote_call:
    and rsp, -16
    mov qword ptr [rbp - 16], -1
    mov eax, SYS_rt_sigprocmask
    mov edi, SIG_SETMASK
    lea rsi, [rbp - 16]
    lea rdx, [rbp - 8]
    mov r10d, MASK_BYTES
    syscall

    cld
    mov rdi, r12
    call rbx
    mov rbx, rax

    mov rsp, rbp
    mov eax, SYS_rt_sigprocmask
    mov edi, SIG_SETMASK
    lea rsi, [rbp - 8]
    xor edx, edx
    mov r10d, MASK_BYTES
    jmp r13

    .section .note.GNU-stack, "", @progbits
