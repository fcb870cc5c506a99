// What the names and members of Rust's types say about them.
#pragma once

#include "types/type.h"

// The members of an enum with data, which no expression can name. The tag is first, if there is
// one. Each variant is a struct of the enum's size, and the untagged one has the tag in a field.
#define RUST_TAG "<tag>"
#define RUST_VARIANT "<variant>"
#define RUST_UNTAGGED_VARIANT "<untagged variant>"

#define RUST_OPTION "core::option::Option<"

// Whether it is a type of Rust whose name starts with `prefix`.
bool rust_is_named(const struct type *type, const char *prefix);
// A tuple, or a struct or variant whose fields go by numbers.
bool rust_is_tuple(const struct type *type);
// Whether it has no values, as `!` and an enum without variants.
bool rust_is_uninhabited(const struct type *type);
bool rust_is_box(const struct type *type);
// A Box, an Rc or an Arc, or an Option of one.
bool rust_is_owner(const struct type *type);
// The address and the virtual table of a `dyn Trait`. DWARF gives neither its true target.
bool rust_is_wide_pointer(const struct type *type);
bool rust_is_function_pointer(const struct type *type);
// Whether it is the language's or its standard library's, and not a program's.
bool rust_is_built_in(const struct type *type);

// A type of no size.
const struct type *rust_unit(struct arena *arena, const char *name);
