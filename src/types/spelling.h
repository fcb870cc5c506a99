// The names of C++ types as text, which DWARF and the demangler spell in different ways.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

bool spelling_starts_with(const char *name, const char *start);

// Equal for "Box<long int, const char*>" and "Box<long, char const *>". Different types mostly
// differ in it.
uint64_t spelling_fingerprint(const char *name);

// "Box" for "geo::Box<geo::Point>".
const char *spelling_bare_name(struct arena *arena, const char *name);

// Without "(anonymous namespace)::", which nobody writes.
const char *spelling_as_written(struct arena *arena, const char *name);

// A class of the standard library without its inline namespaces; any other name as it is.
const char *spelling_of_library_class(struct arena *arena, const char *name);

// An argument of the first template in `name`, or NULL. A negative index counts from the end.
const char *spelling_argument(struct arena *arena, const char *name, int index);

// The class of a symbol "vtable for X" or "construction vtable for X-in-Y", as written; NULL for
// any other demangled name.
const char *spelling_of_vtable(struct arena *arena, const char *demangled);
// The same from the name that std::type_info has; NULL if that is no mangled type.
const char *spelling_of_type_info(struct arena *arena, const char *mangled);

// What a std::function calls, by the demangled name of libstdc++'s invoker or of the virtual table
// of libc++'s holder.
struct callee_spelling {
    const char *type, *signature;
    enum { CALLEE_OBJECT, CALLEE_FUNCTION, CALLEE_METHOD, CALLEE_BOUND_FUNCTION } kind;
};

bool spelling_of_callee(struct arena *arena, const char *demangled, struct callee_spelling *callee);
