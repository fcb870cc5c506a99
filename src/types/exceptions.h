// The standard exceptions of C++. Their virtual tables are in the library, so DWARF mostly only
// declares them; both libraries lay them out alike.
#pragma once

#include "types/type.h"

// A definition for the class of that name, with its bases and any message as EXCEPTION_MESSAGE; or
// NULL.
const struct type *exceptions_define(struct arena *arena, const char *name);

// Whether the class is one of them.
bool exceptions_include(const struct type *class);

// The address of the object being stored, whose std::type_info has the name at `name`. It is
// unavailable unless that is one of the library's classes that are laid out as a runtime_error.
const struct expr *exceptions_with_message(struct arena *arena, const struct expr *name);
