// The Go runtime needs the name and bounds of each function, so they survive stripping, in the
// table that it calls pclntab. This reads the layout of Go 1.18 and later.
#pragma once

#include "image/image.h"

// The address that Go's 32-bit offsets into the code count from; 0 if it is not known.
uint64_t go_table_code_start(const struct image *image);
