// The words of a file's data as the loader leaves them, if it binds each symbol to the file's own
// definition.
#pragma once

#include "base/vec.h"
#include "image/image.h"

struct relocation {
    uint64_t address, addend;
    uint32_t symbol; // its index in .dynsym, or 0
};

// Set `image`, and zero the rest. The table is read on first use.
struct relocation_table {
    VEC_OF(struct relocation);
    const struct image *image;
    bool is_read;
};

struct data_word {
    uint64_t value;     // a number, or an address of the file's own
    const char *import; // if set, `value` counts from this symbol, which another object defines
    bool is_relocated;  // a pointer may have no relocation, or one of the packed kind
};

// False unless the file holds that word.
bool relocations_read_word(struct relocation_table *relocations, uint64_t address,
                           struct data_word *word);
