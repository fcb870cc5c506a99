#include "image/relocations.h"

#include "image/address.h"
#include "image/internal.h"

#include <string.h>

static void read_table(struct relocation_table *relocations)
{
    const struct image *image = relocations->image;
    size_t size = image_dynamic_value(image, DT_RELASZ);
    const uint8_t *table = image_bytes(image, image_dynamic_value(image, DT_RELA), size);
    Elf64_Rela entry;
    for (size_t at = 0; table && at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, table + at, sizeof entry);
        vec_push(relocations, (struct relocation){entry.r_offset, (uint64_t)entry.r_addend,
                                                  (uint32_t)ELF64_R_SYM(entry.r_info)});
    }
    ADDRESS_SORT(relocations);
    relocations->is_read = true;
}

bool relocations_read_word(struct relocation_table *relocations, uint64_t address,
                           struct data_word *word)
{
    const struct image *image = relocations->image;
    const uint8_t *bytes = image_bytes(image, address, sizeof word->value);
    *word = (struct data_word){0};
    if (!bytes)
        return false;
    memcpy(&word->value, bytes, sizeof word->value);
    if (!relocations->is_read)
        read_table(relocations);
    size_t rank = ADDRESS_RANK(relocations->items, relocations->count, address);
    const struct relocation *found = rank ? &relocations->items[rank - 1] : NULL;
    if (!found || found->address != address)
        return true;
    *word = (struct data_word){.value = found->addend, .is_relocated = true};
    if (!found->symbol)
        return true;
    Elf64_Sym symbol;
    bytes =
        image_bytes(image, image_dynamic_value(image, DT_SYMTAB) + found->symbol * sizeof symbol,
                    sizeof symbol);
    if (!bytes)
        return false;
    memcpy(&symbol, bytes, sizeof symbol);
    if (symbol.st_shndx != SHN_UNDEF)
        word->value += symbol.st_value;
    else
        word->import = image_dynamic_text(image, symbol.st_name) ?: "";
    return true;
}
