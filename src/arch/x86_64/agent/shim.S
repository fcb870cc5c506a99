// A shim's way into and out of a call. It writes a quick event (abi/shim.h) itself, as
// writer_put_plain() would, and calls C for any other and at any obstacle. That code touches no
// vector register, so only the general ones are kept here.
//
// For a quick event r11 is the struct shim_function, r10 the struct writer, r15 the struct
// return_record, and rcx the place of the event. An entry is timed after its values are stored, and
// a return before, so that no page fault of the shim's counts as the function's time.
#include "shim_layout.h"

    .intel_syntax noprefix

#define SAVED(dwarf_number) qword ptr [rsp + SHIM_HIT_BYTES + 8 * dwarf_number]
#define HIT_FRAME qword ptr [rsp]
#define RECORD(member) qword ptr [r15 + SHIM_RECORD_##member]
#define WRITER(member) qword ptr [r10 + SHIM_WRITER_##member]
#define QUICK_END(event, index) byte ptr [r11 + event + SHIM_QUICK_ENDS + index]
#define QUICK_SIZE(event) QUICK_END(event, SHIM_QUICK_LAST)

    .macro private name
    .globl \name
    .hidden \name
\name:
    .endm

// Begins a struct hit below the return address, with the registers that a quick event changes.
// Leaves the frame in rcx.
    .macro save_few
    sub rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset SHIM_FRAME_BYTES
    mov SAVED(0), rax
    mov SAVED(1), rdx
    mov SAVED(2), rcx
    mov SAVED(10), r10
    lea rcx, [rsp + SHIM_FRAME_BYTES]
    mov HIT_FRAME, rcx
    .endm

    .macro restore_few
    mov rax, SAVED(0)
    mov rdx, SAVED(1)
    mov rcx, SAVED(2)
    mov r10, SAVED(10)
    .endm

// Completes the struct hit but for r15, and calls function(hit, second).
    .macro call_c function, second
    mov SAVED(3), rbx
    mov SAVED(4), rsi
    mov SAVED(5), rdi
    mov SAVED(6), rbp
    mov SAVED(8), r8
    mov SAVED(9), r9
    mov SAVED(12), r12
    mov SAVED(13), r13
    mov SAVED(14), r14
    mov rax, HIT_FRAME
    mov SAVED(7), rax
    mov rdi, rsp
    mov rsi, \second
    call \function
    mov rsi, SAVED(4)
    mov rdi, SAVED(5)
    mov r8, SAVED(8)
    mov r9, SAVED(9)
    .endm

    .macro find_writer event, obstacle
    cmp QUICK_SIZE(\event), 0
    jz \obstacle
    mov rax, qword ptr [rip + writer_of_thread@gottpoff]
    mov r10, qword ptr fs:[rax]
    test r10, r10
    jz \obstacle
    .endm

// The free record of the slot in rcx, if its page has the first entry that it may have.
    .macro find_record obstacle
    mov rax, rcx
    shr rax, SHIM_PAGE_BITS
    imul edx, eax, SHIM_PAGE_HASH
    shr edx, 32 - SHIM_PAGE_INDEX_BITS
    shl edx, 4
    add rdx, WRITER(RECORDS)
    cmp rax, qword ptr [rdx]
    jne \obstacle
    mov rdx, qword ptr [rdx + 8]
    mov eax, ecx
    and eax, (1 << SHIM_PAGE_BITS) - 8
    mov r15, qword ptr [rdx + rax]
    test r15, r15
    jz \obstacle
    cmp RECORD(ON_RETURN), 0
    jnz \obstacle
    .endm

    .macro hold_writer obstacle
    mov rax, qword ptr [rip + process + SHIM_PROCESS_GENERATION]
    xor rax, WRITER(GENERATION)
    or rax, WRITER(HOLDER)
    jnz \obstacle
    mov WRITER(HOLDER), rsp
    .endm

// Leaves the time in rax.
    .macro read_clock obstacle
    rdtsc
    shl rdx, 32
    or rax, rdx
    sub rax, WRITER(CLOCK_TICKS)
    cmp rax, WRITER(CLOCK_LENGTH)
    jae \obstacle
    imul rax, WRITER(CLOCK_SCALE)
    shr rax, 32
    add rax, WRITER(CLOCK_NS)
    mov rdx, rax
    sub rdx, WRITER(LAST_TIME)
    shr rdx, 32
    jnz \obstacle
    .endm

// Writes a compact header but for its time, and keeps rax. A frame fits if it is whole words, and
// less than REACH bytes, from the last.
#define REACH (1 << 17)
    .macro begin_event event, obstacle
    mov rcx, WRITER(AT)
    lea rdx, [rcx + SHIM_QUICK_ROOM_BYTES]
    cmp rdx, WRITER(END)
    ja \obstacle
    mov rdx, HIT_FRAME
    sub rdx, WRITER(LAST_FRAME)
    add rdx, REACH
    test rdx, ~(2 * REACH - 8)
    jnz \obstacle
    sub edx, REACH
    shr edx, 2
    mov word ptr [rcx + SHIM_HEADER_FRAME], dx
    movzx edx, word ptr [r11 + \event]
    mov word ptr [rcx], dx
    .endm

// Leaves the packet in rdx.
    .macro put_time
    mov dword ptr [rcx + SHIM_HEADER_TIME], eax
    mov WRITER(LAST_TIME), rax
    mov rdx, WRITER(PACKET)
    mov qword ptr [rdx + SHIM_PACKET_END_NS], rax
    mov rax, HIT_FRAME
    mov WRITER(LAST_FRAME), rax
    .endm

// A register that is not recorded takes no room, and the next store covers it: in the end, zeros.
    .macro put_saved event, index, dwarf_number
    movzx eax, QUICK_END(\event, \index - 1)
    mov rdx, SAVED(\dwarf_number)
    mov qword ptr [rcx + rax], rdx
    .endm

// Takes the packet in rdx, and the event's size in rax. Goes to `queued` if a signal handler has
// left events meanwhile.
    .macro commit_event queued
    add rcx, rax
    inc dword ptr [rdx + SHIM_PACKET_EVENT_COUNT]
    mov WRITER(AT), rcx
    sub rcx, rdx
    shl rcx, 3
    mov qword ptr [rdx + SHIM_PACKET_CONTENT_BITS], rcx
    mov WRITER(HOLDER), 0
    cmp dword ptr [r10 + SHIM_WRITER_QUEUED_BYTES], 0
    jnz \queued
    .endm

    .macro entry_frame
    .cfi_def_cfa_offset SHIM_FRAME_BYTES + 8
    .cfi_rel_offset r15, SHIM_HIT_BYTES + 8 * 15
    .endm

    .macro caller_register_is_in_record
    .cfi_escape 0x10, 15, 2, 0x7f, 8 // DW_CFA_expression r15: DW_OP_breg15 8
    .endm

// Calls r11 in the caller's own frame, with the record in r15. arch/resident.h says why there are
// two, which differ in their canonical frame address. An instruction must follow in the same frame.
    .macro thunk cfa_offset
    restore_few
    add rsp, SHIM_FRAME_BYTES + 8
    .cfi_def_cfa_offset \cfa_offset
    .cfi_escape 0x16, 7, 2, 0x30 + \cfa_offset, 0x1c // DW_CFA_val_expression rsp: CFA - cfa_offset
    .cfi_escape 0x10, 16, 2, 0x7f, 0                 // DW_CFA_expression rip: DW_OP_breg15 0
    caller_register_is_in_record
    call r11
    .endm

    .text
// The thunks' are the only calls from here to graft_shim_thunks_end.
    private graft_shim_thunks
thunk_for_libunwind:
    .cfi_startproc
    entry_frame
    thunk 0
    jmp leave_call
    .cfi_endproc

// Each entry point jumps here, with its struct shim_function in r11.
    .p2align 6
    private graft_shim_enter
    .cfi_startproc
    save_few
    mov SAVED(15), r15
    entry_frame
    find_writer SHIM_FUNCTION_ENTRY, .Lenter_slowly
    mov rax, qword ptr [rip + process_is_calling_out@gottpoff]
    cmp byte ptr fs:[rax], 0
    jnz .Lenter_slowly
    find_record .Lenter_slowly
    mov rax, qword ptr [rcx]
    mov RECORD(RETURN_ADDRESS), rax
    lea rdx, [rip + graft_shim_thunks]
    sub rax, rdx
    cmp rax, offset .Lthunk_bytes
    jb .Lenter_slowly // a tail call

    hold_writer .Lenter_slowly
    begin_event SHIM_FUNCTION_ENTRY, .Lrelease_and_enter
    mov qword ptr [rcx + SHIM_HEADER_BYTES], rdi
    movzx eax, QUICK_END(SHIM_FUNCTION_ENTRY, 0)
    mov qword ptr [rcx + rax], rsi
    movzx eax, QUICK_END(SHIM_FUNCTION_ENTRY, 1)
    cmp al, QUICK_SIZE(SHIM_FUNCTION_ENTRY)
    jne .Lmore_arguments
.Lhas_arguments:
    mov qword ptr [rcx + rax], 0
    read_clock .Lrelease_and_enter
    put_time
    mov rax, SAVED(15)
    mov RECORD(CALLER_REGISTER), rax
    mov RECORD(ID), 0
    mov RECORD(ON_RETURN), r11
    movzx eax, QUICK_SIZE(SHIM_FUNCTION_ENTRY)
    commit_event .Lqueued_in_entry
.Lhas_entry:
    mov r11, qword ptr [r11 + SHIM_FUNCTION_TARGET]
.Ldivert:
    cmp byte ptr [rip + graft_shim_has_libunwind], 0
    jnz thunk_for_libunwind
    thunk 4
    nop
    .cfi_endproc
    private graft_shim_thunks_end
    .set .Lthunk_bytes, graft_shim_thunks_end - graft_shim_thunks // clang 14 needs this name

leave_call:
    .cfi_startproc
    .cfi_def_cfa_offset 0
    .cfi_escape 0x10, 16, 2, 0x7f, 0
    caller_register_is_in_record
    push RECORD(RETURN_ADDRESS)
    .cfi_def_cfa_offset 8
    .cfi_offset rip, -8
    save_few
    mov r11, RECORD(ON_RETURN)
    test r11b, SHIM_CLOSES_SPAN
    jnz .Lleave_slowly
    find_writer SHIM_FUNCTION_RETURN, .Lleave_slowly
    hold_writer .Lleave_slowly
    read_clock .Lrelease_and_leave
    begin_event SHIM_FUNCTION_RETURN, .Lrelease_and_leave
    put_time
    mov rax, SAVED(0)
    mov qword ptr [rcx + SHIM_HEADER_BYTES], rax
    movzx eax, QUICK_END(SHIM_FUNCTION_RETURN, 0)
    cmp al, QUICK_SIZE(SHIM_FUNCTION_RETURN)
    jne .Lsecond_result
.Lhas_results:
    mov qword ptr [rcx + rax], 0
    commit_event .Lqueued_in_return
.Lreturn:
    .cfi_remember_state
    restore_few
    add rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset -SHIM_FRAME_BYTES
    mov r11, r15
    mov r15, RECORD(CALLER_REGISTER)
    .cfi_restore r15
    mov qword ptr [r11 + SHIM_RECORD_ON_RETURN], 0 // another thread may now take the record
    ret
    .cfi_restore_state

.Lsecond_result:
    put_saved SHIM_FUNCTION_RETURN, 1, 1
    mov rdx, WRITER(PACKET)
    movzx eax, QUICK_SIZE(SHIM_FUNCTION_RETURN)
    jmp .Lhas_results
.Lqueued_in_return:
    call_c graft_shim_on_queued, r10
    jmp .Lreturn
.Lrelease_and_leave:
    mov WRITER(HOLDER), 0
.Lleave_slowly:
    mov SAVED(15), r15
    call_c graft_shim_on_return, r15
    jmp .Lreturn
    .cfi_endproc

enter_otherwise:
    .cfi_startproc
    entry_frame
.Lmore_arguments:
    put_saved SHIM_FUNCTION_ENTRY, 2, 1
    put_saved SHIM_FUNCTION_ENTRY, 3, 2
    movzx eax, QUICK_END(SHIM_FUNCTION_ENTRY, 3)
    mov qword ptr [rcx + rax], r8
    movzx eax, QUICK_END(SHIM_FUNCTION_ENTRY, 4)
    mov qword ptr [rcx + rax], r9
    movzx eax, QUICK_SIZE(SHIM_FUNCTION_ENTRY)
    jmp .Lhas_arguments
.Lqueued_in_entry:
    call_c graft_shim_on_queued, r10
    mov r11, RECORD(ON_RETURN)
    jmp .Lhas_entry
.Lrelease_and_enter:
    mov WRITER(HOLDER), 0
.Lenter_slowly:
    mov r15, SAVED(15)
    call_c graft_shim_on_entry, r11
    mov r11, rax
    test rdx, rdx
    cmovnz r15, rdx
    jnz .Ldivert
    restore_few
    add rsp, SHIM_FRAME_BYTES
    .cfi_adjust_cfa_offset -SHIM_FRAME_BYTES
    .cfi_restore r15
    jmp r11
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
