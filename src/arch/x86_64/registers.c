#include "arch/registers.h"

#include "abi/calls.h"
#include "arch/x86_64/gadget.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { SYSCALL_BYTES = 2, RED_ZONE_BYTES = 128, TRAP_FLAG = 1 << 8 };

// What the kernel leaves in rax of a system call that it means to restart.
enum { RESTART_SYS = -512, RESTART_NO_HANDLER = -514, RESTART_BLOCK = -516 };

uint64_t registers_pc(const struct registers *registers)
{
    return registers->raw.rip;
}

uint64_t registers_sp(const struct registers *registers)
{
    return registers->raw.rsp;
}

uint64_t registers_goroutine(const struct registers *registers)
{
    return registers->raw.r14;
}

long registers_syscall(const struct registers *registers)
{
    return (int)registers->raw.orig_rax;
}

long registers_syscall_result(const struct registers *registers)
{
    return (long)registers->raw.rax;
}

bool registers_at_syscall_entry(const struct registers *registers)
{
    return registers_syscall_result(registers) == -ENOSYS;
}

static bool will_restart(const struct registers *registers)
{
    long result = registers_syscall_result(registers);
    return registers_syscall(registers) >= 0 &&
           ((result <= RESTART_SYS && result >= RESTART_NO_HANDLER) || result == RESTART_BLOCK);
}

uint64_t registers_next_pc(const struct registers *registers)
{
    return registers->raw.rip - (will_restart(registers) ? SYSCALL_BYTES : 0);
}

void registers_set_pc(struct registers *registers, uint64_t remote_addr)
{
    registers->raw.rip = remote_addr;
}

bool registers_restart_interrupted(struct registers *registers)
{
    long number = registers_syscall(registers);
    if (number < 0 || number == SYS_close || registers_syscall_result(registers) != -EINTR)
        return false;
    registers->raw.rax = (uint64_t)RESTART_NO_HANDLER;
    return true;
}

bool registers_repeat_timed_wait(struct registers *registers)
{
    if (!will_restart(registers) || registers_syscall_result(registers) != RESTART_BLOCK ||
        registers_syscall(registers) == SYS_restart_syscall)
        return false;
    registers->raw.rax = (uint64_t)RESTART_NO_HANDLER;
    return true;
}

static void push_resumption(const struct registers *registers, struct strbuf *stack)
{
    struct user_regs_struct resumed = registers->raw;
    resumed.rip = registers_next_pc(registers);
    if (will_restart(registers))
        resumed.rax = (long)resumed.rax == RESTART_BLOCK ? SYS_restart_syscall : resumed.orig_rax;
    for (size_t i = 0; i < COUNT_OF(gadget_registers); i++)
        strbuf_add_bytes(stack, (char *)&resumed + gadget_registers[i].offset, sizeof(uint64_t));
    strbuf_add_bytes(stack, &resumed.eflags, sizeof(uint64_t));
    strbuf_add_bytes(stack, &resumed.rip, sizeof(uint64_t));
}

uint64_t registers_divert(struct registers *registers, const struct remote_call *remote_call,
                          struct strbuf *stack)
{
    // Between the argument and the resumption lies what remote_call keeps of the signal mask.
    enum { SCRATCH_BYTES = 32 };
    struct user_regs_struct *raw = &registers->raw;
    size_t below = remote_call->entry ? remote_call->argument_size + SCRATCH_BYTES : 0;
    strbuf_add_bytes(stack, remote_call->argument, remote_call->argument_size);
    memset(strbuf_extend(stack, below - stack->length), 0, below - remote_call->argument_size);
    push_resumption(registers, stack);
    uint64_t bottom = raw->rsp - RED_ZONE_BYTES - stack->length;

    raw->rsp = bottom;
    raw->orig_rax = UINT64_MAX;
    raw->r14 = CALLS_OWN_MARK;
    raw->eflags &= ~(uint64_t)TRAP_FLAG;
    if (remote_call->entry) {
        raw->rip = remote_call->entry;
        raw->rbp = bottom + below;
        raw->rbx = remote_call->function;
        raw->r12 = bottom;
        raw->r13 = remote_call->gadget;
    } else {
        raw->rip = remote_call->gadget;
        raw->rax = (uint64_t)remote_call->number;
        raw->rdi = remote_call->arguments[0];
        raw->rsi = remote_call->arguments[1];
        raw->rdx = remote_call->arguments[2];
        raw->r10 = remote_call->arguments[3];
        raw->r8 = remote_call->arguments[4];
        raw->r9 = remote_call->arguments[5];
    }
    return bottom;
}

bool registers_remote_call_result(const struct registers *registers,
                                  const struct remote_call *remote_call, long *result)
{
    *result = (long)(remote_call->entry ? registers->raw.rbx : registers->raw.rax);
    return registers->raw.rip == remote_call->gadget + SYSCALL_BYTES;
}

// The kernel's ucontext starts as glibc's does. It is known by its small flags, the user code
// segment, and a pointer to the floating-point state that lies just above it.
bool registers_find_signal_frame(const uint8_t *bytes, size_t size, uint64_t remote_addr,
                                 struct signal_frame *frame)
{
    enum { USER_CODE_SEGMENT = 0x33, ALL_FLAGS = 7, STATE_WITHIN_BYTES = 1024 };
    const size_t needed = offsetof(ucontext_t, uc_mcontext.fpregs) + sizeof(void *);
    for (size_t at = -remote_addr % 16; at + needed <= size; at += 16) {
        uint64_t state;
        memcpy(&state, bytes + at + offsetof(ucontext_t, uc_mcontext.fpregs), sizeof state);
        if (state - (remote_addr + at) > STATE_WITHIN_BYTES || state % 64)
            continue;
        ucontext_t context;
        memcpy(&context, bytes + at, needed);
        const greg_t *saved = context.uc_mcontext.gregs;
        if (context.uc_flags > ALL_FLAGS || (uint16_t)saved[REG_CSGSFS] != USER_CODE_SEGMENT)
            continue;
        *frame = (struct signal_frame){remote_addr + at +
                                           offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
                                       (uint64_t)saved[REG_RIP], (uint64_t)saved[REG_RSP]};
        return true;
    }
    return false;
}

uint64_t registers_jump_target(const uint8_t *bytes, size_t size, uint64_t remote_addr)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &instruction)) ||
        instruction.mnemonic != ZYDIS_MNEMONIC_JMP || !instruction.raw.imm[0].is_relative)
        return 0;
    return remote_addr + instruction.length + (uint64_t)instruction.raw.imm[0].value.s;
}
