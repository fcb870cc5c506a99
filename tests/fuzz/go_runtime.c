// The input is all of a Go program's code, tables and types, as one segment at address 0 whose
// thirds are its sections. It also serves as the program's relocations.
#include "arch/go_runtime.h"

#include "agent/go_frames.h"
#include "arch/go_preemption.h"
#include "fuzz.h"
#include "image/go_outline.h"
#include "image/go_table.h"

#include <string.h>

enum { MAX_FUNCTIONS = 64 };

#define NAMES "\0.shstrtab\0.gopclntab\0.text\0.noptrdata"

// The input follows.
struct wrapping {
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
                        sizeof(struct wrapping) + number * size,
                        .sh_size = size};
}

static struct image *wrap(const uint8_t *data, size_t size)
{
    enum { DYNAMIC_ADDRESS = 1 << 30 };
    size_t third = size / 3;
    struct wrapping program = {
        .header = *image_facts(fuzz_sample())->header,
        .segments = {{PT_LOAD, PF_R | PF_X, sizeof program, .p_filesz = size, .p_memsz = size},
                     {PT_LOAD, PF_R, offsetof(struct wrapping, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof program.dynamic, .p_memsz = sizeof program.dynamic},
                     {PT_DYNAMIC, PF_R, offsetof(struct wrapping, dynamic), DYNAMIC_ADDRESS,
                      .p_filesz = sizeof program.dynamic}},
        .sections = {{0},
                     {1, SHT_STRTAB, .sh_offset = offsetof(struct wrapping, names),
                      .sh_size = sizeof NAMES},
                     make_section(sizeof "\0.shstrtab", 0, 0, third),
                     make_section(sizeof "\0.shstrtab\0.gopclntab", SHF_EXECINSTR, 1, third),
                     make_section(sizeof "\0.shstrtab\0.gopclntab\0.text", SHF_WRITE, 2, third)},
        .dynamic = {{DT_RELA, {2 * third}}, {DT_RELASZ, {third}}},
        .names = NAMES};
    program.header.e_phoff = offsetof(struct wrapping, segments);
    program.header.e_phnum = COUNT_OF(program.segments);
    program.header.e_shoff = offsetof(struct wrapping, sections);
    program.header.e_shnum = COUNT_OF(program.sections);
    program.header.e_shstrndx = 1;
    return fuzz_open_image(&program, sizeof program, data, size);
}

// The agent reads the program's memory, of which this copy has no more than the table.
static void find_frames(const struct go_table *table, const uint8_t *data, size_t size)
{
    if (table->names > table->end || table->end > size)
        return;
    scoped_free uint8_t *copy = xcalloc(1, table->end - table->names ?: 1);
    memcpy(copy, data + table->names, table->end - table->names);
    struct unwind_go go = {(uintptr_t)copy - table->names, (uint32_t)table->names,
                           (uint32_t)table->values,        (uint32_t)table->rows,
                           (uint32_t)table->end,           (uint32_t)table->code,
                           (uint32_t)table->count,         .flags_at = go_table_flags_at(table)};
    struct go_function function;
    struct go_frame frame;
    for (uint64_t i = 0; i < MAX_FUNCTIONS && go_table_function(table, i, &function); i++)
        for (uint64_t half = 0; half <= 2; half++)
            if (go_frames_find(&go, go.bias + function.address + function.size / 2 * half,
                               &frame) &&
                (frame.bytes % 8 || frame.bytes > INT32_MAX))
                abort();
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
    find_frames(&table, data, size);
    if (go_outline_read(image, size / 2).count > GO_OUTLINE_PARTS)
        abort();
    image_own_functions(image, &size);
    return 0;
}
