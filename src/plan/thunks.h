// C++ code that runs a method under another symbol.
//
// A virtual call through a second or a virtual base class goes to a *thunk*, which adjusts `this`.
// Most then go on to the method, but a compiler may copy its body into them. Likewise a variant of
// a constructor or destructor either calls another, or has the body itself. Each call is counted
// once if just the code that holds the body gets a probe.
#pragma once

#include "args/values.h"
#include "base/map.h"
#include "image/relocations.h"

// The thunks of one image, listed when the first method is asked about.
struct thunks {
    struct image *image;
    struct arena arena;
    struct map by_method;
    bool is_listed;
    struct relocation_table relocations; // for thunks_may_be_hidden()
};

void thunks_fini(struct thunks *thunks);

struct thunk_symbols {
    VEC_OF(const struct symbol *);
};

// Adds the thunks of `method` that do not lead on to it. `has_variants` says that all the variants
// of a destructor are traced, and not just this one.
void thunks_find_copies(struct thunks *thunks, const struct function *method, bool has_variants,
                        struct thunk_symbols *copies);

// Whether a variant of a constructor or destructor leaves the body to another, which it calls.
bool thunks_is_outer_variant(struct thunks *thunks, const struct function *function);

// Whether a stripped image may have a thunk with the body of `method`, and no symbol for it.
bool thunks_may_be_hidden(struct thunks *thunks, const struct function *method);

// The values of a method, which may be NULL, as they are found in its thunk. For a NULL `thunk`,
// the code is both, and what a thunk would adjust is marked as guessed.
const struct call_values *thunks_adjust(struct arena *arena, const struct call_values *call,
                                        const struct symbol *thunk);

// Go has wrappers too, for calls through an interface or a func value. If the symbol is one that
// direct calls pass by, returns a pattern for the function that all calls reach; else NULL.
const char *thunks_find_wrapped(struct arena *arena, struct image *image, const char *symbol);
