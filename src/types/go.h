// Go's types and functions, as its DWARF describes them.
//
// A string, a slice or a map is a struct that says where its elements are (types/known.h). An
// interface or a function is a struct that is one of several things (types/variant.h), of which one
// is nil. A channel is a pointer to its length and capacity. Several results are one struct, a
// tuple.
#pragma once

#include "types/debug_info.h"
#include "types/known.h"

// The numbers of reflect.Kind, which DWARF and the runtime's descriptions of types also use.
enum go_kind {
    GO_BOOL = 1,
    GO_INT,
    GO_INT8,
    GO_INT16,
    GO_INT32,
    GO_INT64,
    GO_UINT,
    GO_UINT8,
    GO_UINT16,
    GO_UINT32,
    GO_UINT64,
    GO_UINTPTR,
    GO_FLOAT32,
    GO_FLOAT64,
    GO_COMPLEX64,
    GO_COMPLEX128,
    GO_ARRAY,
    GO_CHANNEL,
    GO_FUNCTION,
    GO_INTERFACE,
    GO_MAP,
    GO_POINTER,
    GO_SLICE,
    GO_STRING,
    GO_STRUCT,
    GO_UNSAFE_POINTER,
    GO_TUPLE, // these two are graft's own
    GO_BOX,   // the address of a large result, which stands for that
};

enum { GO_FIRST_TO_LIST_ALL = 22 }; // the version of Go whose DWARF has unnamed parameters

// What DWARF lists of a function, and its receiver. It lacks the dictionary of a generic one if
// that is optimised, and before Go 1.22 it may lack any parameter that has no name.
struct go_description {
    const char *name;
    unsigned version; // 19 for Go 1.19; 0 if it is not known
    const struct parameter *parameters, *results;
    size_t parameter_count, result_count;
    uint64_t address;
};

// NULL unless DWARF has a Go function that starts at `address`.
const struct go_description *go_describe_function(struct debug_info *info, uint64_t address);

// Where DWARF has a parameter at the first instruction, or only its start if it is large. The
// results count on from the parameters.
struct value go_locate(struct debug_info *info, const struct go_description *function,
                       size_t index);

// A struct of `size` bytes that has these members, and no others. The caller may complete `*body`.
struct type *go_new_struct(struct arena *arena, const char *name, uint64_t size,
                           const struct type_member *members, size_t count,
                           struct type_body **body);

// A member that makes its struct count as cut.
struct type_member go_left_out(void);

// The word of an interface, a slice, a map or a function that is 0 if it is nil. False for any
// other type.
bool go_nil_word(struct arena *arena, const struct value *value, struct value *word);

// For known_describe().
bool go_known_describe(const struct type *type, struct known *known);

// Whether it is the interface `error`.
bool go_is_error(const struct type *type);
