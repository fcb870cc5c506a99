// Split DWARF: a skeleton unit names the .dwo file that has its types and variables.
#pragma once

#include "image/elf_file.h"
#include "image/image.h"

#include <elfutils/libdw.h>

// As dwarf_begin_elf(), so that split units are looked for beside `file`.
Dwarf *split_units_begin_dwarf(const struct elf_file *file);
// Keeps libdw from looking by itself for the dwz file that `dwarf` may name.
void split_units_forbid_alt_search(Dwarf *dwarf);

// The root of a unit: of its split unit, if it is a skeleton and that is found. Nothing else may
// ask libdw for a split unit, as dwarf_cu_info() and dwarf_get_units() do for their last DIE.
bool split_units_find_root(struct image *image, Dwarf_CU *unit, Dwarf_Die *root);
