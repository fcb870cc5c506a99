// The file of --types: one `TYPE = FORMATTER` a line.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "types/type.h"

struct formatter_mapping {
    const char *type, *formatter; // as written
    const char *key;              // the type, spelled as all that are compared with it
    size_t line;

    // Set once a field has the type.
    const struct type *matched;
    bool is_used;
    uint64_t size; // as the formatters' compiler has it; 0 if that is not known
};

struct mappings {
    VEC_OF(struct formatter_mapping);
};

MUST_USE struct error *mappings_read(const char *path, struct arena *arena,
                                     struct mappings *mappings);

// By the type's own name, or that of anything that it is a typedef of. NULL if there is none.
struct formatter_mapping *mappings_find(const struct mappings *mappings, const struct type *type);

// The mapping in use for the class of this name, or NULL.
struct formatter_mapping *mappings_find_class(const struct mappings *mappings, const char *name);

bool mapping_is_ostream(const struct formatter_mapping *mapping);
