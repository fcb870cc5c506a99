// The inside of an image, for the files of this folder alone.
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "image/elf_file.h"
#include "image/image.h"
#include "image/unwind.h"

#include <elfutils/libdw.h>

struct symbol_table {
    VEC_OF(struct symbol);
    bool is_read;
    unsigned searches;
    uint32_t *prefixes; // the first bytes of each name, so that a search reads few of them
    struct map by_name; // filled once it has been searched often
};

struct function_table {
    VEC_OF(struct function);
    struct address_index index;
    bool is_read;
};

struct unit_range {
    uint64_t address, end;
    Dwarf_Die unit;
};

struct image {
    struct arena arena;
    struct elf_file file;
    struct file_stamp stamp; // when it was opened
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
    struct address_index unwind_index;
    bool is_unwind_read;
    Dwarf_CFI *cfi;
    struct {
        const struct unwind_entry *entry;
        uint64_t address, end;
        struct unwind_frame frame;
    } recent_frame; // libdw runs a function's rules from their start for each question

    struct elf_file debug_file, shared_debug_file;
    Dwarf *dwarf, *shared_dwarf;
    bool is_debug_file_sought, is_dwarf_sought, may_download;
    vec(struct unit_range) unit_ranges;
    bool are_units_read;

    void *attachment;
    void (*release_attachment)(void *attachment);
};

const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type);
// The text at `offset` of the dynamic string table, or NULL.
const char *image_dynamic_text(const struct image *image, uint64_t offset);
