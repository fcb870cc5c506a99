// Symbols as people write them.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

enum name_language { NAME_PLAIN, NAME_CXX, NAME_RUST };

struct demangled {
    enum name_language language;
    // Qualified, without result, parameters, ABI tags, hash or clone suffix: "geo::larger<int>".
    const char *name;
    // In C++, `name` with its parameter list and qualifiers, as `nm -C` spaces them:
    // "geo::Shape::perimeter(int) const". In Rust, as the symbol has it: "p::largest::<i32>".
    // Otherwise `name` itself.
    const char *with_parameters;
    const char *clone_suffix; // ".constprop.0", ".isra.0.cold"...; NULL if there is none
};

// A symbol that is not mangled only loses its clone suffix. The results live in `arena`, or are
// `symbol` itself.
struct demangled demangle(struct arena *arena, const char *symbol);

// The `clone_suffix` alone, which points into `symbol`.
const char *demangle_find_clone_suffix(const char *symbol);

// All that `nm -C` prints for the symbol: result type, ABI tags and "[clone .cold]" included.
const char *demangle_verbatim(struct arena *arena, const char *symbol);
