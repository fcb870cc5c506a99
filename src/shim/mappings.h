// The file of --types: one `TYPE = FORMATTER` a line.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "types/type.h"

struct mapping {
    const char *type, *formatter; // as written
    const char *key;              // the type, spelled as all that are compared with it
    size_t line;

    // Set once a field has the type.
    const struct type *matched;
    bool is_used;
};

struct mappings {
    VEC_OF(struct mapping);
};

MUST_USE struct error *mappings_read(const char *path, struct arena *arena,
                                     struct mappings *mappings);

// By the type's own name, or that of anything that it is a typedef of. NULL if there is none.
struct mapping *mappings_find(const struct mappings *mappings, const struct type *type);

bool mapping_is_ostream(const struct mapping *mapping);
