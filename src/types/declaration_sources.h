// What the user has given to declare functions with.
#pragma once

#include "base/vec.h"

struct declaration_sources {
    struct strings headers;      // paths, or names as #include <...> would take them
    struct strings prototypes;   // these may use the headers' types, and win over the headers
    struct strings include_dirs; // -I
    struct strings definitions;  // -D
};

// Frees the lists, and not their texts.
static inline void declaration_sources_fini(struct declaration_sources *sources)
{
    vec_fini(&sources->headers);
    vec_fini(&sources->prototypes);
    vec_fini(&sources->include_dirs);
    vec_fini(&sources->definitions);
}
