// What the files that read Go's DWARF share. Others use types/go.h.
#pragma once

#include "types/dwarf.h"
#include "types/go.h"
#include "types/variant.h"

enum { GO_AT_KIND = 0x2900, GO_AT_KEY, GO_AT_ELEMENT, GO_AT_RUNTIME_TYPE = 0x2904 };

// For types_read().
const struct type *go_types_read(struct debug_info *info, Dwarf_Die *die);

// A string that is found through `address` and `length`, which see an object of `size` bytes.
const struct type *go_types_text(struct arena *arena, uint64_t size, const struct expr *address,
                                 const struct expr *length);

// The types that an interface may hold. `die` is its own, in the unit that has all types.
const struct variant *go_interfaces_describe(struct debug_info *info, Dwarf_Die *die,
                                             const char *name, bool has_methods);
void go_interfaces_free(struct go_index *index);

// What a map holds. `pointer` is the type of its one word, which leads to the runtime's header.
const struct known *go_maps_describe(struct arena *arena, const struct type *pointer);
