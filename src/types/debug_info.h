// What an image's DWARF says. Only the units that a question touches are read. It owns all that it
// returns, and addresses are the file's own. Damaged DWARF gives no answer, never a wrong one.
#pragma once

#include "base/vec.h"
#include "image/image.h"
#include "types/signature.h"

struct debug_info;

// The image must outlive it, and need not have any DWARF.
NEVER_NULL struct debug_info *debug_info_new(struct image *image);
void debug_info_free(struct debug_info *info);
DEFINE_SCOPED(debug_info)

// Finds a parameter or local that is in scope at the instruction at `address`, innermost first,
// else a global (which may be qualified: "geo::count"). A variable that the compiler dropped is
// found, and unavailable. At a function's first instruction prefer plan/values.h's parameters.
bool debug_info_find_variable(struct debug_info *info, uint64_t address, const char *name,
                              struct value *value);
// Globals alone, preferring those of the unit that holds `address`. Valid at a return too.
bool debug_info_find_global(struct debug_info *info, uint64_t address, const char *name,
                            struct value *value);

// "request", "struct request", "geo::Size", an enum or a typedef; NULL if there is none.
const struct type *debug_info_find_type(struct debug_info *info, uint64_t address,
                                        const char *name);

struct line_site {
    uint64_t address;
    unsigned line; // the one asked for, or the next that has code
};

struct line_sites {
    VEC_OF(struct line_site);
};

// Adds where `line` starts, once for each function and each inlined copy that holds it. `file` is
// a path, or its last components. An unknown file, or a line with no code, is an error.
MUST_USE struct error *debug_info_find_line(struct debug_info *info, const char *file,
                                            unsigned line, struct line_sites *sites);

// Whether calls of the function that starts at `address` were also inlined, and so bypass it.
bool debug_info_has_inlined_copies(struct debug_info *info, uint64_t address);
// Whether a function of this name, as in the source, was inlined anywhere. Reads every unit.
bool debug_info_is_inlined(struct debug_info *info, const char *name);
