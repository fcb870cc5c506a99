// Signatures from C++ symbols. A name gives the types of the parameters. It leaves out their names,
// the result unless the function is a template, what a named type is, and mostly whether there is a
// `this`: the other symbols of the image may tell that.
#pragma once

#include "image/image.h"
#include "types/signature.h"

enum scope_kind { SCOPE_UNKNOWN, SCOPE_NAMESPACE, SCOPE_CLASS };

struct mangled_function {
    struct signature signature; // lists `this` only where it is certain
    const char *scope;          // NULL at the top level
    bool may_take_table; // a base constructor or destructor, whose class may have virtual bases
    bool has_abi_tag;    // which its result gave it
    bool is_local;       // in a class that is inside a function
    bool is_for_rvalue;  // a method that is qualified with &&
    bool is_incomplete;  // it may take more parameters than are listed
};

struct mangled_names;

// The image must outlive it.
NEVER_NULL struct mangled_names *mangled_names_new(struct image *image);
void mangled_names_free(struct mangled_names *names);

// False unless `symbol` is the mangled name of a function. The result belongs to `names`.
bool mangled_read(struct mangled_names *names, const char *symbol,
                  struct mangled_function *function);

// What the image's symbols prove about a scope. The first call reads them all.
enum scope_kind mangled_scope_kind(struct mangled_names *names, const char *scope);

// False if the symbols use a named type as a class is used.
bool mangled_may_be_enum(struct mangled_names *names, const char *type);

// The `this` parameter of a method of `scope`.
struct parameter mangled_this(struct mangled_names *names, const char *scope);

// Whether a function has just the parameters of the function type that is the last argument of the
// variable template `variable`. Both are symbols.
bool mangled_takes_same(const char *symbol, const char *variable);

// Whether a type from DWARF can be one from a mangled name. The two spell template arguments
// differently, so not all of those are compared.
bool mangled_type_matches(const struct type *declared, const struct type *mangled);
