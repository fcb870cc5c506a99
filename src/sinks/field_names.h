// Gives out the names of the fields of one CTF struct: valid identifiers, and none twice.
#pragma once

#include "base/arena.h"
#include "base/map.h"

// A zeroed one is empty.
struct field_names {
    struct map taken;
    struct arena arena;
};

// The nearest free name to `wanted` plus `suffix`. It lasts as long as `names`.
const char *field_names_claim(struct field_names *names, const char *wanted, const char *suffix);

void field_names_fini(struct field_names *names);

// With `_` for each byte that is no letter or digit.
const char *field_names_plain(struct arena *arena, const char *name);
