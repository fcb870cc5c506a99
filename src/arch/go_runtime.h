// What a file's own copy of the Go runtime shows about goroutines. All of it comes from the
// runtime's code and type descriptions, so it holds for any version, and for stripped files.
#pragma once

#include "image/image.h"

struct go_runtime {
    // From the thread pointer to the address of the current `g`. In a library the loader chooses
    // that offset: it is then 0 here, and the 64-bit word at file address `g_offset_slot` holds it
    // once the library is relocated.
    int32_t g_offset;
    uint64_t g_offset_slot;
    uint32_t id_offset; // of the 64-bit `goid` in a `g`; 0 if unknown
    uint64_t g_type;    // the address of the description of a `g`, where that offset is known
};

// Returns false, and zeroes `runtime`, if the file does not show where the current `g` is.
bool go_runtime_find(struct image *image, struct go_runtime *runtime);
