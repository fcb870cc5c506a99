// Functions at chosen places in their pages. Each returns its argument plus a number of its own.
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

    .intel_syntax noprefix
    .text
    .balign 4096, 0xcc
FUNCTION(patched)
    .byte 0xeb, 9 // a sled, as XRay's
    .nops 9
    lea eax, [rdi + 1]
    ret
END(patched)

    .balign 256, 0xcc
FUNCTION(neighbour)
    lea eax, [rdi + 1]
    add eax, 1
    ret
END(neighbour)

// Its jump moves into the probe, where it leads to the copy of the sled.
    .balign 256, 0xcc
FUNCTION(forwarder)
    {disp32} jmp patched
END(forwarder)

// Its jump has two bytes in one page and three in the next.
    .balign 4096, 0xcc
    .fill 4094, 1, 0xcc
FUNCTION(straddler)
    lea eax, [rdi + 1]
    add eax, 2
    ret
END(straddler)

// It has room for a short jump only, and the only padding in reach is in the next page.
    .balign 4096, 0xcc
FUNCTION(ballast)
    .rept 2044
    mov eax, edi
    .endr
    inc eax
    inc eax
END(ballast)
FUNCTION(tiny)
    lea eax, [rdi + 4]
    ret
END(tiny)
FUNCTION(after_tiny)
    .rept 8
    mov eax, edi
    .endr
    ret
END(after_tiny)

// A branch from the next page enters the bytes of its jump.
    .balign 4096, 0xcc
FUNCTION(shared_tail)
    push rbx
1:  lea eax, [rdi + 5]
    pop rbx
    ret
END(shared_tail)
    .balign 4096, 0xcc
FUNCTION(intruder)
    push rbx
    inc edi
    {disp32} jmp 1b
END(intruder)
    .balign 4096, 0xcc

    .section .note.GNU-stack, "", @progbits
