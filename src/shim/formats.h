// Puts text in the place of each field whose type has a formatter.
//
// A formatter is the user's code, and trusts its argument. So it never gets a value whose place is
// guessed: a wrong guess would then end the program, where otherwise it spoils a field.
#pragma once

#include "shim/shim.h"

// Also notes the mappings that nothing uses.
void formats_apply(struct shim *shim);
