// The pointers in the Go runtime's own data. In a position-independent file some linkers leave them
// zero, and only a relocation has the value.
#pragma once

#include "image/address.h"
#include "image/image.h"

// Copies `count` words as the loader leaves them at a bias of 0. False unless the file holds all.
bool go_pointers_read(const struct image *image, uint64_t address, size_t count, uint64_t *words);

// Adds the first few places in the runtime's variables that point to `target`.
void go_pointers_find(const struct image *image, uint64_t target, struct addresses *places);
