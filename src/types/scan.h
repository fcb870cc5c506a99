// Finds the function declarations in preprocessed C or C++. It understands no types: it takes the
// names, which DWARF does not keep for a declaration, and words each declaration as a typedef, from
// which the compiler works out the rest.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>

// The name of each conversion operator, whose type the demangler may spell otherwise.
#define SCAN_CONVERSION "operator"

struct scanned {
    const char *name;  // qualified, as the demangler would give it
    const char *label; // the symbol that an `asm` label gives it, or NULL
    const char *scope; // where the typedef lands: "geo::Shape::", or ""
    const char *end;   // in the text: right after the declaration
    // "typedef" BEFORE NAME AFTER ";" declares the function's type.
    const char *before, *after;
    const char *const *parameter_names; // each may be NULL
    size_t parameter_count;
    bool has_result; // unlike a constructor
    bool has_this, is_const, is_for_rvalue;
    bool is_mangled;
    bool is_template; // or a method of one; it has only a name
};

struct scanned_list {
    VEC_OF(struct scanned);
};

// The standard library's namespaces are passed over.
void scan_header(struct arena *arena, const char *text, bool is_cxx, struct scanned_list *found);

// False unless `text` declares one function.
bool scan_prototype(struct arena *arena, const char *text, struct scanned *found);
