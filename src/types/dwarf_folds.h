// What DWARF knows of functions that share their code (plan/folds.h).
//
// A function that was folded into another keeps its definition. gold gives that the address of the
// shared code and lld a tombstone, while gcc leaves it with no address at all. A true alias has no
// definition. `code` is always the shared code, with the symbols of the one function that is meant.
#pragma once

#include "image/address.h"
#include "types/debug_info.h"

enum definition {
    DEFINITION_UNKNOWN, // DWARF does not describe the code
    DEFINITION_DROPPED, // by LLVM, as it merged the function; the code is Rust, which has no
                        // aliases
    DEFINITION_NONE,
    DEFINITION_OWN,
};

enum definition debug_info_find_definition(struct debug_info *info, const struct function *code);

// As debug_info_find_function(), but by the function's own definition or not at all.
const struct described_function *debug_info_describe_folded(struct debug_info *info,
                                                            const struct function *code);

// Whether functions from different places of the source have both `code` and that name.
bool debug_info_has_namesakes(struct debug_info *info, const struct function *code,
                              const char *name);

// Whether a function that DWARF describes starts at `address`.
bool debug_info_has_function(struct debug_info *info, uint64_t address);

// Stands for the unit of the function at `address`, if gcc compiled it; else NULL.
const void *debug_info_find_gcc_unit(struct debug_info *info, uint64_t address);
// Adds where that unit's functions start, once debug_info_has_function() has found one of them.
void debug_info_list_unit(const void *unit, struct addresses *starts);

// These two give a function's symbol if DWARF has that, and else its qualified name.

// Adds the functions that gcc left with no code, and that look like the one at `address`: they are
// in its unit, and have the same parameters and variables.
void debug_info_list_lookalikes(struct debug_info *info, uint64_t address, struct strings *names);
// What the call before `return_address` calls in the source; NULL if that is not known.
const char *debug_info_find_callee(struct debug_info *info, uint64_t return_address);
