// Lets a shim with formatters see what is unfinished (shim/runtime/unfinished.h). It stands in for
// every constructor and destructor that the library exports, traced or not, and for the functions
// that guard a static. Those that it can't stand in for are listed, for a search of the stack.
#pragma once

#include "shim/shim.h"

// Comes after the formatters are compiled, since only they know the sizes of their types.
void structors_watch(struct shim *shim, struct image *formatters);
