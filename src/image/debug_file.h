// The separate debug file of an image, for the files of this folder alone.
#pragma once

#include "image/elf_file.h"
#include "image/image.h"

// NULL if there is none, or the image has DWARF of its own.
const struct elf_file *debug_file_find(struct image *image);
