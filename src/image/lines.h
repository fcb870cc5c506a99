// From an address to its compilation unit and its line of source.
#pragma once

#include "image/image.h"

#include <elfutils/libdw.h>

// For split DWARF this is the skeleton unit, which has the line table.
bool lines_find_unit(struct image *image, uint64_t address, Dwarf_Die *unit);

// Returns the source file, which belongs to the image, or NULL if it is not known.
const char *lines_find(struct image *image, uint64_t address, int *line);
