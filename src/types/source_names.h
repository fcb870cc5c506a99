// Which function of the source a symbol stands for. One function may have many symbols: its clones,
// the variants of a constructor or destructor, and the thunks through which a virtual method is
// called with the `this` of a base class.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

// How a thunk moves a pointer: by `fixed`, and by the number at `in_vtable` of the object's vtable.
struct adjustment {
    int64_t fixed, in_vtable; // the latter is 0 for none
};

struct thunk_name {
    struct adjustment self, result;
    const char *encoding; // the method's symbol without "_Z", and then any clone suffix
};

// Returns false unless the symbol is a thunk's.
bool source_names_read_thunk(const char *symbol, struct thunk_name *thunk);

// The symbol without its clone suffix; for a thunk, that of its method.
const char *source_names_base(struct arena *arena, const char *symbol);

// A text that the symbols of one function share, and no other's do. It also takes a name from
// DWARF.
const char *source_names_key(struct arena *arena, const char *symbol);

// A quick test for the commonest pair of symbols with one key, the complete and the base variant of
// a constructor or destructor. It may miss some.
bool source_names_are_variants(const char *a, const char *b);

static inline bool source_names_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}
