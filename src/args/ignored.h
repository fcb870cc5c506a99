// LLVM lets the informed callers of a function pass nothing for a word that it ignores, be that a
// parameter or half of one. It then takes the word's location out of DWARF.
#pragma once

#include "args/placement.h"

// Makes those words of a parameter unavailable that neither its location nor the code shows to be
// passed.
void ignored_drop(struct values *values, const struct function *function, struct value *value,
                  const struct location *location);
