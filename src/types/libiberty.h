// libiberty's demangler, without the rest of libiberty, whose xrealloc() is not graft's. Only the
// callback and tree interfaces may be used: the others would link that in.
#pragma once

#include <libiberty/ansidecl.h>
#include <stddef.h>

#define LIBIBERTY_H
#include <libiberty/demangle.h>

// A demangle_callbackref that appends to a strbuf.
void demangle_append(const char *text, size_t length, void *strbuf);
