// The symbols that an object leaves to others to define, and which library does.
#pragma once

#include "image/libraries.h"

struct import {
    const char *name;
    const char *version; // that it requires, or NULL
    // In a program that is not position-independent and takes the function's address, a stub of its
    // PLT is that address for the whole process.
    bool is_shared_stub;
    struct image *library;       // the first that defines it, or NULL
    const struct symbol *symbol; // there
};

// Describes entry `index` of .dynsym. Returns false if the object itself defines that.
bool imports_describe(const struct image *image, uint32_t index, struct import *import);

// Looks in `libraries` as the loader would, and sets the last two members.
void imports_resolve(const struct libraries *libraries, struct import *import);

// Whether the library exports any name that the object imports.
bool imports_has_any(struct image *image, struct image *library);
