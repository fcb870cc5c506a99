#include "shim/runtime/weak.h"

#include "shim/runtime/binding.h"
#include "shim/runtime/interposers.h"
#include "shim/runtime/loader.h"

#include <linux/mman.h>

static void clear(const struct dl_phdr_info *segments, uint64_t *slot)
{
    uint64_t page = (uint64_t)slot & -(uint64_t)CPU_PAGE_BYTES;
    bool is_sealed = false;
    for (const Elf64_Phdr *segment = segments->dlpi_phdr;
         segment < segments->dlpi_phdr + segments->dlpi_phnum; segment++) {
        uint64_t start = segments->dlpi_addr + segment->p_vaddr;
        is_sealed |= segment->p_type == PT_GNU_RELRO && page + CPU_PAGE_BYTES > start &&
                     page + CPU_PAGE_BYTES <= start + segment->p_memsz;
    }
    if (is_sealed && system_call(mprotect, page, CPU_PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
        return;
    *slot = 0;
    if (is_sealed)
        system_call(mprotect, page, CPU_PAGE_BYTES, PROT_READ);
}

static void restore_object(const struct link_map *object, const struct dl_phdr_info *segments,
                           void *unused)
{
    (void)unused;
    struct tables tables = loader_tables(object);
    for (size_t i = tables.relative_count; i < tables.relocation_bytes / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *relocation = &tables.relocations[i];
        if (ELF64_R_TYPE(relocation->r_info) != CPU_ADDRESS_RELOCATION ||
            ELF64_ST_BIND(tables.symbols[ELF64_R_SYM(relocation->r_info)].st_info) != STB_WEAK)
            continue;
        uint64_t *slot = (uint64_t *)(object->l_addr + relocation->r_offset);
        struct shim_function *function = binding_function_at(*slot);
        if (function && !binding_find_fixed(function).target)
            clear(segments, slot);
    }
}

void weak_restore(void)
{
    if (!loader.library || watch_lacks_function())
        loader_each_fixed(restore_object, NULL);
}
