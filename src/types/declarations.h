// The functions and types that --header and --prototype declare. The system compiler reads them,
// so whatever it accepts is understood.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "types/signature.h"

struct declaration_sources {
    struct strings headers;      // paths, or names as #include <...> would take them
    struct strings prototypes;   // these may use the headers' types, and win over the headers
    struct strings include_dirs; // -I
    struct strings definitions;  // -D
};

// Frees the lists, and not their texts.
void declaration_sources_fini(struct declaration_sources *sources);

struct declarations;

// With no header and no prototype it runs nothing, and declares nothing.
MUST_USE struct error *declarations_read(const struct declaration_sources *sources,
                                         struct declarations **declarations);
void declarations_free(struct declarations *declarations);
DEFINE_SCOPED(declarations)

// `symbol` is as in the file. These return NULL for what is not declared.
const struct signature *declarations_find_function(struct declarations *declarations,
                                                   const char *symbol);
const struct type *declarations_find_type(struct declarations *declarations, const char *name);

// Adds the name of each prototype that has not been asked for.
void declarations_list_unused(const struct declarations *declarations, struct strings *names);
