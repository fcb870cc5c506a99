// C++ objects whose type is settled only at run time: what a pointer to a polymorphic class leads
// to, and what a std::function calls. Each is a variant whose keys are addresses in one image. Its
// default stands for all that the image does not describe, and is named when the trace is read.
#pragma once

#include "base/map.h"
#include "types/variant.h"
#include "types/vtables.h"

enum { MAX_DYNAMIC_TYPES = 64 }; // alternatives with a key, in one variant

// Whether a probe can tell where the image has something.
enum file_addressing {
    ADDRESSING_SURE,
    ADDRESSING_CHECKED, // another build of the file may be loaded in its place, as under a shim
    ADDRESSING_NONE,    // the probe is in another object
};

struct callee;
struct rust_vtable;

// Set the first two, and zero the rest. It owns all that it returns.
struct dynamic_types {
    struct image *image;
    struct debug_info *debug_info;
    enum file_addressing addressing; // must not change after the first question
    struct arena arena;
    struct vtables *vtables;
    struct map variants; // by type
    vec(struct callee *) callees;
    bool has_callees;
    vec(struct rust_vtable *) rust_vtables; // by address
    bool has_rust_vtables;
};

void dynamic_types_fini(struct dynamic_types *types);

// The classes that an object may be of, where it is reached as a `base`; NULL unless that is
// known to be polymorphic, which a mere declaration may be. The default comes last. The types of
// the others have their virtual bases in place, and `offset` says where the base is within them, as
// each has an `address` unless that is 0.
// The default has one if it may be a standard exception with a message.
const struct variant *dynamic_classes(struct dynamic_types *types, const struct type *base);

// The address of the mangled name of the class of the polymorphic object being stored.
const struct expr *dynamic_type_name(struct arena *arena);

// What a std::function may call; NULL for any other type.
const struct variant *dynamic_callees(struct dynamic_types *types, const struct type *type);
bool dynamic_is_function(const struct type *type);
// The word of a std::function that is 0 if it is empty; NULL for any other type.
const struct expr *dynamic_function_is_set(struct arena *arena, const struct type *type);

// What a pointer to a `dyn Trait` of Rust leads to. NULL for any other type, and if the image has
// no type for the trait. The default is the pointer's own members.
const struct variant *dynamic_rust_types(struct dynamic_types *types, const struct type *type);

// For those: as variant_file_address(), or NULL if the keys would mean nothing.
const struct expr *dynamic_file_address(struct dynamic_types *types, const struct expr *pointer);
