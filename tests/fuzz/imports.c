// The input is one segment at address 0, without sections. Its sixths are code, relocations,
// dynamic symbols, their names, their versions, and the versions that it needs.
#include "image/imports.h"

#include "arch/imports.h"
#include "fuzz.h"

// The input follows.
struct importer {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[7];
};

static struct image *wrap(const uint8_t *data, size_t size)
{
    enum { DYNAMIC_ADDRESS = 1 << 30 };
    size_t part = size / 6;
    struct importer file = {
        .header = *image_facts(fuzz_sample())->header,
        .segments = {{PT_LOAD, PF_R | PF_X, sizeof file, .p_filesz = size, .p_memsz = size},
                     {PT_LOAD, PF_R, offsetof(struct importer, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof file.dynamic, .p_memsz = sizeof file.dynamic},
                     {PT_DYNAMIC, PF_R, offsetof(struct importer, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof file.dynamic}},
        .dynamic = {{DT_JMPREL, {part}},
                    {DT_PLTRELSZ, {part}},
                    {DT_SYMTAB, {2 * part}},
                    {DT_STRTAB, {3 * part}},
                    {DT_STRSZ, {part}},
                    {DT_VERSYM, {4 * part}},
                    {DT_VERNEED, {5 * part}}}};
    file.header.e_phoff = offsetof(struct importer, segments);
    file.header.e_phnum = COUNT_OF(file.segments);
    file.header.e_shoff = file.header.e_shnum = file.header.e_shstrndx = 0;
    return fuzz_open_image(&file, sizeof file, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped(image) image = wrap(data, size);
    struct image *library = fuzz_sample();
    scoped_vec struct import_uses uses = {0};
    imports_find_uses(image, &uses);
    vec_each (use, &uses) {
        struct import import;
        if (use->jump.address + use->jump.size > size)
            abort();
        if (imports_describe(image, use->symbol, &import))
            imports_resolve(&(struct libraries){.items = &library, .count = 1}, &import);
    }
    scoped_vec struct import_calls calls = {0};
    imports_find_calls(image, &calls);
    for (size_t i = 1; i < calls.count; i++)
        if (calls.items[i].return_address < calls.items[i - 1].return_address)
            abort();
    return 0;
}
