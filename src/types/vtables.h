// The virtual tables of an image, as the Itanium C++ ABI lays them out, and the classes that they
// are of. Their symbols and their run-time type information tell which class may derive from which,
// so DWARF is read for those alone. All is read on first use.
#pragma once

#include "types/debug_info.h"

struct vtable {
    uint64_t address, size;
    const char *name;      // of its class, as written
    const char *demangled; // the same, with any anonymous namespace
    uint64_t type_info;    // its address; 0 if there is none
    bool shares_name;      // with a class of another unit
    bool is_class_sought;
    const struct type *class; // see vtables_class()
};

struct vtable_list {
    VEC_OF(struct vtable *);
};

struct vtables;

// The image and its DWARF must outlive it.
NEVER_NULL struct vtables *vtables_new(struct image *image, struct debug_info *debug_info);
void vtables_free(struct vtables *vtables);

// Adds the tables of the classes that may be the one of that name, and then of those that may
// derive from it.
void vtables_find_kin(struct vtables *vtables, const char *name, struct vtable_list *found);
// Then adds those of the classes whose bases only DWARF can tell.
void vtables_add_unexplained(const struct vtables *vtables, struct vtable_list *found);

// NULL if DWARF does not define it.
const struct type *vtables_class(struct vtables *vtables, struct vtable *vtable);

// What the pointer at `offset` of a complete object points to; 0 if that can't be told.
uint64_t vtables_address_point(struct vtables *vtables, const struct vtable *vtable,
                               uint64_t offset, bool has_virtual_bases);
// Reads the number that lies `distance` bytes before an address point.
bool vtables_read_offset(struct vtables *vtables, const struct vtable *vtable, uint64_t point,
                         uint64_t distance, uint64_t *offset);
