// The functions and types that --header and --prototype declare. The system compiler reads them,
// so whatever it accepts is understood.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "types/cxx_library.h"
#include "types/declaration_sources.h"
#include "types/signature.h"

struct declarations;

// With no header and no prototype it runs nothing, and declares nothing.
MUST_USE struct error *declarations_read(const struct declaration_sources *sources,
                                         struct declarations **declarations);
void declarations_free(struct declarations *declarations);
DEFINE_SCOPED(declarations)

// Whether their types may depend on the C++ standard library.
bool declarations_use_cxx_library(const struct declarations *declarations);
// The same as that library has them, which may take another run of the compiler. The first own it.
NEVER_NULL struct declarations *declarations_with(struct declarations *declarations,
                                                  enum cxx_library library);

// Why a function whose name is declared has no signature.
enum declaration_miss {
    MISS_NONE,
    MISS_OTHER_PARAMETERS,
    MISS_TEMPLATE,
    MISS_STANDARD,
    MISS_NO_TYPE,
    MISS_OTHER_LIBRARY,
    MISS_COUNT
};

// The cause and its remedy, as the end of a sentence.
const char *declarations_explain(enum declaration_miss miss);

// `symbol` is as in the file. These return NULL for what is not declared.
const struct signature *declarations_find_function(struct declarations *declarations,
                                                   const char *symbol, enum declaration_miss *miss);
const struct type *declarations_find_type(struct declarations *declarations, const char *name);

// Adds the name of each prototype that has not been asked for.
void declarations_list_unused(const struct declarations *declarations, struct strings *names);
