// Chooses the window for a site, with the islands and the redirected branches that it takes. It
// tries the least invasive first.
#pragma once

#include "arch/x86_64/windows.h"

// Puts the instruction at `address` into a window. With `function` it is that function's entry, and
// its loops are redirected too. Returns why not, having changed nothing, or NULL.
const char *windows_add(struct windows *windows, uint64_t address, const struct function *function);
