// The inside of an image, for the files of this folder alone.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/root.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "image/image.h"
#include "image/unwind.h"

#include <elfutils/libdw.h>
#include <libelf.h>

// An open ELF file. The descriptor stays open, as libdw finds split units beside it.
struct elf_file {
    int fd;
    Elf *elf;         // NULL if nothing is open
    int root_fd;      // in which it was found: the image's, or ROOT_OWN
    const char *path; // there
};

struct symbol_table {
    VEC_OF(struct symbol);
    bool is_read;
    unsigned searches;
    struct map by_name; // filled once it has been searched often
};

struct function_table {
    VEC_OF(struct function);
    bool is_read;
};

struct unit_range {
    uint64_t address, end;
    Dwarf_Die unit;
};

struct image {
    struct arena arena;
    struct elf_file file;
    const uint8_t *contents;
    size_t size;
    struct image_facts facts;
    vec(Elf64_Dyn) dynamic;
    vec(struct region) regions;

    struct symbol_table own_symbols, debug_symbols;
    struct strbuf mini_debug_info; // unpacked; the names of symbols point into it
    Elf *mini_debug_elf;
    const char *symbols_warning;
    struct strings imports;
    struct function_table own_functions, functions;

    vec(struct unwind_entry) unwind_entries;
    bool is_unwind_read;
    Dwarf_CFI *cfi;

    struct elf_file debug_file, shared_debug_file;
    Dwarf *dwarf, *shared_dwarf;
    bool is_debug_file_sought, is_dwarf_sought, may_download;
    vec(struct unit_range) unit_ranges;
    bool are_units_read;

    void *attachment;
    void (*release_attachment)(void *attachment);
};

void elf_file_close(struct elf_file *file);
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name);

const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type);
// The text at `offset` of the dynamic string table, or NULL.
const char *image_dynamic_text(const struct image *image, uint64_t offset);

// The folder that really holds a file, whatever links led to it. The caller frees it.
char *elf_file_folder(const struct elf_file *file);

// The separate debug file, or NULL.
const struct elf_file *debug_file_find(struct image *image);
// Opens what libdw wants as `path` for a skeleton unit of `referrer`. Returns -1 if there is none.
int debug_file_open_split(const struct elf_file *referrer, const char *path);
// Keeps libdw from looking for the dwz file that `dwarf` may name.
void split_units_seal(Dwarf *dwarf);

// What the debug file's symbol table holds; empty if the image has its own.
const struct symbol_table *symbols_of_debug_file(struct image *image);
// Adds the functions in a Go program's own table, which stripping leaves in place.
void go_table_read(struct image *image, struct symbol_table *symbols);
