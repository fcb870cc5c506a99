// The functions and globals of one file, by address. The session's thread reads the symbols while
// the file is there. The consumer's indexes them if an address falls into it, without the image,
// whose symbols never change once they are read.
#pragma once

#include "image/address.h"
#include "image/image.h"

struct indexed_symbol {
    uint64_t address, size; // the file's own
    const char *name;       // as in the file
    const struct symbol *source;
    bool is_function;
    bool is_told;               // the sink has its name
    const struct symbol *rival; // another function that may have been folded with it, or NULL
};

struct symbol_index {
    VEC_OF(struct indexed_symbol);
    uint32_t number;     // unique in a session, from 1
    uint64_t start, end; // of the file's segments
    bool is_sorted;      // that waits until an address falls into the file
    bool linker_may_fold;
    const struct symbol *own_symbols, *debug_symbols;
    size_t own_count, debug_count;
};

// The image must outlive the index.
NEVER_NULL struct symbol_index *symbol_index_new(struct image *image, uint32_t number);
void symbol_index_free(struct symbol_index *index);

// The symbol that holds `address`, or NULL. Sets `[*start, *end)` to the addresses around it that
// have the same answer.
struct indexed_symbol *symbol_index_find(struct symbol_index *index, uint64_t address,
                                         uint64_t *start, uint64_t *end);
