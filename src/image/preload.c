#include "image/debug_file.h"
#include "image/go_table.h"
#include "image/internal.h"

#include <string.h>

static bool is_dwarf(const struct elf_file *file, const Elf64_Shdr *header)
{
    const char *name = elf_file_section_name(file, header);
    return strncmp(name, ".debug_", strlen(".debug_")) == 0 ||
           strncmp(name, ".zdebug_", strlen(".zdebug_")) == 0;
}

static void load_dwarf(const struct elf_file *file)
{
    enum { MAX_LOADED_BYTES = 16 << 20 };
    uint64_t start = UINT64_MAX, end = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = gelf_getshdr(section, &(GElf_Shdr){0});
        if (!header || !is_dwarf(file, header))
            continue;
        uint64_t section_end = header->sh_offset + header->sh_size;
        start = header->sh_offset < start ? header->sh_offset : start;
        end = section_end > end ? section_end : end;
    }
    if (start < end && end - start <= MAX_LOADED_BYTES)
        snapshot_load(file->snapshot, start, end - start);
}

void image_load_names(struct image *image)
{
    size_t count = 0;
    image_own_symbols(image, &count);
    image_debug_symbols(image, &count);
    // The bounds of functions also come from unwind entries, and the PLT is found through its
    // slots.
    unwind_entries(image, &count);
    const uint8_t *slots = image_bytes(image, image_dynamic_value(image, DT_PLTGOT), 1);
    if (slots)
        snapshot_load(image->file.snapshot, (uint64_t)(slots - image->contents),
                      4 * sizeof(uint64_t));
    struct go_table table = image->facts.is_go ? go_table_open(image) : (struct go_table){0};
    if (table.count)
        image_load_region(image, image_region_at(image, table.end - 1));
    const struct elf_file *debug_file = debug_file_find(image);
    load_dwarf(debug_file ? debug_file : &image->file);
}
