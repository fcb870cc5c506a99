// The input is a .gnu_debugdata section. One that starts like an ELF file is compressed first, as
// xz's checksums would keep all changes from the symbol table.
#include "fuzz.h"

#include <lzma.h>
#include <string.h>

#define NAMES "\0.shstrtab\0.gnu_debugdata\0.text"

// A stripped program, which the section follows.
struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    char names[sizeof NAMES];
    uint8_t code[256];
};

static struct image *wrap(const uint8_t *section, size_t size)
{
    struct program program = {
        .header = *image_facts(fuzz_sample())->header,
        .segment = {PT_LOAD, PF_R | PF_X, .p_filesz = sizeof program, .p_memsz = sizeof program},
        .sections = {{0},
                     {1, SHT_STRTAB, .sh_offset = offsetof(struct program, names),
                      .sh_size = sizeof NAMES},
                     {sizeof "\0.shstrtab", SHT_PROGBITS, .sh_offset = sizeof program,
                      .sh_size = size},
                     {sizeof "\0.shstrtab\0.gnu_debugdata", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
                      offsetof(struct program, code), offsetof(struct program, code),
                      .sh_size = sizeof program.code}},
        .names = NAMES};
    program.header.e_phoff = offsetof(struct program, segment);
    program.header.e_phnum = 1;
    program.header.e_shoff = offsetof(struct program, sections);
    program.header.e_shnum = COUNT_OF(program.sections);
    program.header.e_shstrndx = 1;
    return fuzz_open_image(&program, sizeof program, section, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t room = lzma_stream_buffer_bound(size), packed_size = 0;
    scoped_free uint8_t *packed = xcalloc(1, room);
    bool is_packed = size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0 &&
                     lzma_easy_buffer_encode(0, LZMA_CHECK_NONE, NULL, data, size, packed,
                                             &packed_size, room) == LZMA_OK;
    scoped(image) image = is_packed ? wrap(packed, packed_size) : wrap(data, size);
    size_t count = 0;
    for (const struct symbol *symbol = image_own_symbols(image, &count); count--; symbol++)
        if (image_symbols_warning(image) || !image_find_symbol(image, symbol->name))
            abort();
    image_own_functions(image, &count);
    return 0;
}
