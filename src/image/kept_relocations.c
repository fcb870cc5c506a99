#include "image/kept_relocations.h"

#include "image/internal.h"

#include <limits.h>

static Elf_Data *load(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    return section && gelf_getshdr(section, header) && elf_file_load_section(file, section)
               ? elf_getdata(section, NULL)
               : NULL;
}

static void read_section(struct image *image, Elf_Scn *section, const struct map *wanted,
                         struct kept_relocations *found)
{
    const struct elf_file *file = &image->file;
    GElf_Shdr header, symbols_header, names_header;
    Elf_Data *table = load(file, section, &header);
    Elf_Data *symbols =
        table ? load(file, elf_getscn(file->elf, header.sh_link), &symbols_header) : NULL;
    if (!symbols || !load(file, elf_getscn(file->elf, symbols_header.sh_link), &names_header))
        return;
    GElf_Rela relocation;
    for (int i = 0; i < INT_MAX && gelf_getrela(table, i, &relocation); i++) {
        GElf_Sym symbol;
        if (!map_get(wanted, relocation.r_offset) ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
            GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        const char *name = elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name);
        if (name)
            vec_push(found, (struct kept_relocation){relocation.r_offset, name});
    }
}

void kept_relocations_find(struct image *image, const struct map *wanted,
                           struct kept_relocations *found)
{
    Elf *elf = image->file.elf;
    for (Elf_Scn *section = NULL; wanted->count && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header, changed;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            !(header.sh_flags & SHF_ALLOC) &&
            gelf_getshdr(elf_getscn(elf, header.sh_info), &changed) &&
            changed.sh_flags & SHF_EXECINSTR)
            read_section(image, section, wanted, found);
    }
}
