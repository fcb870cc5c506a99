#include "arch/host.h"

#include "base/file.h"

#include <Zydis/Zydis.h>
#include <asm/hwcap2.h>
#include <asm/perf_regs.h>
#include <cpuid.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

const char host_counter_advice[] = "in a virtual machine, pass the invariant TSC through (invtsc)";

bool host_has_counter(void)
{
    // The kernel withdraws the counter from its list of clocks if it finds it unsteady.
    scoped_strbuf clocks = {0};
    if (!error_discard(file_read(
            "/sys/devices/system/clocksource/clocksource0/available_clocksource", 4096, &clocks)))
        return strstr(strbuf_text(&clocks), "tsc ") != NULL;
    enum { INVARIANT_BIT = 1 << 8 };
    const unsigned power_leaf = 0x80000007;
    unsigned a, b, c, d;
    return __get_cpuid(power_leaf, &a, &b, &c, &d) && (d & INVARIANT_BIT);
}

uint64_t host_read_counter(void)
{
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
}

bool host_has_thread_pointer_register(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

unsigned host_marked_register(void)
{
    return PERF_REG_X86_R14;
}

uint8_t host_vectors(void)
{
    // Every processor with BW has VL too, which outside.S counts on.
    return __builtin_cpu_supports("avx512bw") ? 2 : __builtin_cpu_supports("avx") ? 1 : 0;
}

long host_dup2_syscall(void)
{
    return SYS_dup2;
}

uint32_t host_audit_arch(void)
{
    return AUDIT_ARCH_X86_64;
}

long host_vfork_syscall(void)
{
    return SYS_vfork;
}

uint64_t host_address_limit(void)
{
    return (1ULL << 47) - 4096;
}

// The function moves and adds, in some order, the thread pointer and a constant or a slot.
bool host_find_errno(struct image *image, uint64_t address, int64_t *offset, uint64_t *slot_address)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    *offset = 0;
    *slot_address = 0;
    for (bool has_thread_pointer = false;;) {
        size_t size;
        const uint8_t *bytes = image_bytes_from(image, address, &size);
        ZydisDecodedInstruction instruction;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (!bytes ||
            ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
            return false;
        address += instruction.length;
        const ZydisDecodedOperand *source = &operands[1];
        if (instruction.mnemonic == ZYDIS_MNEMONIC_RET)
            return has_thread_pointer;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
            continue;
        if (instruction.mnemonic != ZYDIS_MNEMONIC_MOV &&
            instruction.mnemonic != ZYDIS_MNEMONIC_ADD)
            return false;
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            *offset += source->imm.value.s;
        else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 source->mem.base == ZYDIS_REGISTER_RIP)
            *slot_address = address + (uint64_t)source->mem.disp.value;
        else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 source->mem.segment == ZYDIS_REGISTER_FS)
            has_thread_pointer = true;
        else
            return false;
    }
}

// The executable's block ends at the thread pointer.
int64_t host_find_thread_variable(struct image *image, const char *name)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    const struct image_facts *facts = image_facts(image);
    for (size_t i = 0; symbol && symbol->type == STT_TLS && i < facts->segment_count; i++) {
        const Elf64_Phdr *segment = &facts->segments[i];
        uint64_t alignment = segment->p_align ? segment->p_align : 1;
        uint64_t padding = -(segment->p_vaddr + segment->p_memsz) % alignment;
        if (segment->p_type == PT_TLS && symbol->address < segment->p_memsz)
            return (int64_t)(symbol->address - segment->p_memsz - padding);
    }
    return 0;
}
