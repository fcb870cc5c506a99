// Has the compiler describe what headers and prototypes declare. Each function gets a typedef of
// its type, right after its declaration, which the compiler turns into DWARF. In C++ it also gets a
// variable whose mangled name holds that type, and so tells it from its overloads.
#pragma once

#include "types/cxx_library.h"
#include "types/declaration_sources.h"
#include "types/scan.h"

// Each is followed by the number of the function.
#define TYPEDEF_PREFIX "graft_type_"
#define MANGLED_TYPE_PREFIX "_Z13graft_mangledILi"

struct typedefs {
    struct arena arena;
    struct scanned_list functions; // the prototypes first
    size_t prototype_count;
    struct image *image; // NULL until they are compiled
    enum cxx_library library;
};

// Fills zeroed typedefs. With CXX_NONE, the compiler uses the library that it prefers.
MUST_USE struct error *typedefs_compile(struct typedefs *typedefs,
                                        const struct declaration_sources *sources,
                                        enum cxx_library library);
void typedefs_fini(struct typedefs *typedefs);
