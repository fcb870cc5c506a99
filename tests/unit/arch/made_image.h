// Wraps bytes of code in a small ELF file, with a symbol for each function.
#pragma once

#include "image/image.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { PAGE = 0x1000, TEXT = 0x1000, RODATA = 0x2000, MAX_FUNCTIONS = 10 };

// Each byte is at the file offset that equals its address.
struct made_file {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[6];
    Elf64_Rela relocations[MAX_FUNCTIONS]; // of pointers to its functions
    Elf64_Sym symbols[1 + MAX_FUNCTIONS];
    char names[256]; // "made" names all, unless a test adds to these
    _Alignas(PAGE) uint8_t text[PAGE];
    uint8_t rodata[PAGE];
};

static inline Elf64_Sym *made_add_function(struct made_file *file, uint64_t address, uint64_t size)
{
    Elf64_Sym *symbol = &file->symbols[1];
    while (symbol->st_name)
        symbol++;
    *symbol = (Elf64_Sym){1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, address, size};
    return symbol;
}

static inline struct image *made_open(struct made_file *file, size_t text_size)
{
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(struct made_file, segment),
        .e_shoff = offsetof(struct made_file, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(file->sections),
        .e_shstrndx = 4,
    };
    file->segment = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof *file, sizeof *file, PAGE};
    memcpy(file->names + 1, "made", sizeof "made");
    file->sections[1] =
        (Elf64_Shdr){1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, TEXT, TEXT, .sh_size = text_size};
    file->sections[2] = (Elf64_Shdr){1, SHT_PROGBITS, SHF_ALLOC, RODATA, RODATA, .sh_size = PAGE};
    file->sections[3] =
        (Elf64_Shdr){1, SHT_SYMTAB, .sh_offset = offsetof(struct made_file, symbols),
                     .sh_size = sizeof file->symbols, .sh_link = 4};
    file->sections[4] = (Elf64_Shdr){1, SHT_STRTAB, .sh_offset = offsetof(struct made_file, names),
                                     .sh_size = sizeof file->names};

    file->sections[5] = (Elf64_Shdr){1,
                                     SHT_RELA,
                                     SHF_ALLOC,
                                     offsetof(struct made_file, relocations),
                                     offsetof(struct made_file, relocations),
                                     .sh_size = sizeof file->relocations};

    int fd = memfd_create("made", MFD_CLOEXEC);
    assert_int_equal(write(fd, file, sizeof *file), sizeof *file);
    struct image *image = NULL;
    assert_null(image_open_fd(fd, "made", NULL, &image));
    return image;
}

// Bytes in a table row: BYTES("\x90\xc3").
struct bytes {
    const char *at;
    size_t size;
};

#define BYTES(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
