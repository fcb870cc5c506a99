// Finds where an object's code calls the functions that the loader binds for it. Addresses are the
// file's own.
#pragma once

#include "arch/exits.h"

// An instruction that jumps or calls through a slot of the global offset table: a stub of the PLT,
// or the code of -fno-plt.
struct import_use {
    struct function_exit jump; // of the kind EXIT_SLOT
    uint32_t symbol;           // its index in .dynsym
    bool is_call;
};

struct import_uses {
    VEC_OF(struct import_use);
};

void imports_find_uses(struct image *image, struct import_uses *uses);

// A call through such a slot, or of a stub that only jumps through it.
struct import_call {
    uint64_t return_address, slot;
    const char *name; // of the slot's symbol
};

struct import_calls {
    VEC_OF(struct import_call);
};

// In order. It decodes no call, so a few may lie inside other instructions, where none returns.
void imports_find_calls(struct image *image, struct import_calls *calls);
