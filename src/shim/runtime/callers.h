// Searches the stack for functions of the library whose calls the shim does not get. It knows only
// the objects that the program started with.
#pragma once

#include "shim/runtime/scratch.h"

// Whether one of the nearest callers may be in `code`: addresses of the library's file, up to an
// empty range. Overwrites `scratch->payload`.
bool callers_include(struct scratch *scratch, const struct range *code);
