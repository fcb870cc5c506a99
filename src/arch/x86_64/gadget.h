// The registers that the gadget (arch/resident.h) pops, in order. The flags and the address at
// which to resume come after them, and then the red zone.
#pragma once

#include <Zydis/Zydis.h>
#include <stddef.h>
#include <sys/user.h>

#define GADGET_ROW(NAME, field)                                                                    \
    {                                                                                              \
        ZYDIS_REGISTER_##NAME, offsetof(struct user_regs_struct, field)                            \
    }

static const struct {
    ZydisRegister name;
    size_t offset;
} gadget_registers[] = {
    GADGET_ROW(RAX, rax), GADGET_ROW(RBX, rbx), GADGET_ROW(RCX, rcx), GADGET_ROW(RDX, rdx),
    GADGET_ROW(RSI, rsi), GADGET_ROW(RDI, rdi), GADGET_ROW(RBP, rbp), GADGET_ROW(R8, r8),
    GADGET_ROW(R9, r9),   GADGET_ROW(R10, r10), GADGET_ROW(R11, r11), GADGET_ROW(R12, r12),
    GADGET_ROW(R13, r13), GADGET_ROW(R14, r14),
};
