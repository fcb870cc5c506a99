// The input is all of a Go program's code, tables and types, as one segment at address 0 whose
// thirds are its sections. It also serves as the program's relocations.
#include "arch/go_runtime.h"

#include "arch/go_preemption.h"
#include "fuzz.h"
#include "image/go_outline.h"
#include "image/go_table.h"

enum { MAX_FUNCTIONS = 64 };

#define NAMES "\0.shstrtab\0.gopclntab\0.text\0.noptrdata"

// The input follows.
struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[5];
    Elf64_Dyn dynamic[2];
    char names[sizeof NAMES];
};

static Elf64_Shdr make_section(uint32_t name, uint64_t flags, size_t number, size_t size)
{
    return (Elf64_Shdr){name,
                        SHT_PROGBITS,
                        SHF_ALLOC | flags,
                        number * size,
                        sizeof(struct program) + number * size,
                        .sh_size = size};
}

static struct image *wrap(const uint8_t *data, size_t size)
{
    enum { DYNAMIC_ADDRESS = 1 << 30 };
    size_t third = size / 3;
    struct program program = {
        .header = *image_facts(fuzz_sample())->header,
        .segments = {{PT_LOAD, PF_R | PF_X, sizeof program, .p_filesz = size, .p_memsz = size},
                     {PT_LOAD, PF_R, offsetof(struct program, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof program.dynamic, .p_memsz = sizeof program.dynamic},
                     {PT_DYNAMIC, PF_R, offsetof(struct program, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof program.dynamic}},
        .sections = {{0},
                     {1, SHT_STRTAB, .sh_offset = offsetof(struct program, names),
                      .sh_size = sizeof NAMES},
                     make_section(sizeof "\0.shstrtab", 0, 0, third),
                     make_section(sizeof "\0.shstrtab\0.gopclntab", SHF_EXECINSTR, 1, third),
                     make_section(sizeof "\0.shstrtab\0.gopclntab\0.text", SHF_WRITE, 2, third)},
        .dynamic = {{DT_RELA, {2 * third}}, {DT_RELASZ, {third}}},
        .names = NAMES};
    program.header.e_phoff = offsetof(struct program, segments);
    program.header.e_phnum = COUNT_OF(program.segments);
    program.header.e_shoff = offsetof(struct program, sections);
    program.header.e_shnum = COUNT_OF(program.sections);
    program.header.e_shstrndx = 1;
    return fuzz_open_image(&program, sizeof program, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped(image) image = wrap(data, size);
    struct go_runtime runtime;
    bool is_found = go_runtime_find(image, &runtime);
    if (is_found != (runtime.g_offset || runtime.g_offset_slot) || runtime.id_offset % 8)
        abort();
    struct go_preemption preemption;
    if (go_preemption_find(image, &preemption))
        go_preemption_site(&preemption);
    struct go_table table = go_table_open(image);
    struct go_function function;
    for (uint64_t i = 0; i < MAX_FUNCTIONS && go_table_function(&table, i, &function); i++) {
        go_table_arguments(&table, function.address, &(struct go_arguments){0});
        go_table_line(&table, function.address + function.size / 2, &(int){0});
    }
    if (go_outline_read(image, size / 2).count > GO_OUTLINE_PARTS)
        abort();
    image_own_functions(image, &size);
    return 0;
}
