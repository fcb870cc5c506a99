// What a function takes and returns, as its source would say it.
#pragma once

#include "types/value.h"

enum signature_source {
    SOURCE_DWARF,
    SOURCE_PROTOTYPE,
    SOURCE_HEADER,
    SOURCE_BUILT_IN, // graft's own prototypes of the C library
    SOURCE_MANGLED_NAME,
};

struct parameter {
    const char *name; // NULL if it has none
    const struct type *type;
    bool is_this;
    bool is_artificial; // not written in the source: `this`, or a constructor's hidden arguments
};

struct signature {
    enum signature_source source;
    const struct type *result; // NULL if it is not known
    const struct parameter *parameters;
    size_t parameter_count;
    bool is_variadic;
    bool may_take_this; // it has a scope, and nothing says whether it is static
    bool is_const;      // a const method
    bool is_structor;   // a constructor or destructor
    bool is_rust, is_go;
    bool lacks_parameters;   // in Go, it has more, and nothing says where they stand
    size_t counted;          // except that they come after this many of the source's
    const char *result_name; // in Go, of a single one; or NULL
};

// "DWARF", "prototype", "header", "built in" or "mangled name".
const char *signature_source_name(enum signature_source source);

// Appends "double geo::Shape::scale(double factor, geo::Unit unit) const".
void signature_print(const struct signature *signature, const char *name, struct strbuf *text);
