// What the loader puts into the slots of the global offset table.
#pragma once

#include "arch/x86_64/code.h"

struct slot {
    const char *name; // of the symbol that it is bound to, or NULL
    uint64_t address; // what it points to in this image, or 0
    uint32_t symbol;  // the index of that symbol in .dynsym
};

// All zero unless `address` is such a slot.
struct slot slots_find(struct code *code, uint64_t address);

// Where the slot is that the PLT stub at `address`, or any function that is only a jump through
// one, uses; else 0.
uint64_t slots_address_behind(struct code *code, uint64_t address);
struct slot slots_find_behind(struct code *code, uint64_t address);

// The function of this image that a call or jump enters, directly or through a slot, or NULL.
// `name` is that of the function, wherever it is, or NULL.
const struct function *slots_find_callee(struct code *code, const struct instruction *branch,
                                         const char **name);

bool slots_is_stub(struct code *code, uint64_t address);
