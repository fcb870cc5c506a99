// Names the instances of Rust's generic functions. A symbol of the legacy mangling tells them apart
// only by a hash, so their types come from DWARF.
#pragma once

#include "types/debug_info.h"
#include "types/demangle.h"

// "p::largest<i32>" or "p::Stack<u8>::push" for the function at `address`, whose symbol demangles
// to `demangled`. That name itself, if it is of no such instance or DWARF does not know it.
const char *rust_names_instance(struct debug_info *info, struct arena *arena, uint64_t address,
                                const char *symbol, const struct demangled *demangled);
