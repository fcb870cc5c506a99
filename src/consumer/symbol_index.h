// The functions and globals of one file, by address. It is a copy, so the session's thread can make
// it while the file is there, and hand it to the consumer's.
#pragma once

#include "base/arena.h"
#include "image/address.h"
#include "image/image.h"

struct indexed_symbol {
    uint64_t address, size; // the file's own
    const char *name;       // as in the file
    uint32_t privacy;       // among the names of one address, the lowest is shown
    bool is_function;
    bool is_told; // the sink has its name
};

struct symbol_index {
    VEC_OF(struct indexed_symbol);
    uint32_t number;     // unique in a session, from 1
    uint64_t start, end; // of the file's segments
    bool is_sorted;      // that waits until an address falls into the file
    struct arena names;
};

NEVER_NULL struct symbol_index *symbol_index_new(struct image *image, uint32_t number);
void symbol_index_free(struct symbol_index *index);

// The symbol that holds `address`, or NULL. Sets `[*start, *end)` to the addresses around it that
// have the same answer.
struct indexed_symbol *symbol_index_find(struct symbol_index *index, uint64_t address,
                                         uint64_t *start, uint64_t *end);
