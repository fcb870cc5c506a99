// Demangling is slow, so a symbol is first searched for a word of the name that is wanted.
#pragma once

#include "base/arena.h"

// The longest word of `name` that a mangled symbol would have to hold as it is, or NULL.
const char *needle_find(struct arena *arena, const char *name);
