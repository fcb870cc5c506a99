// What the files behind args/values.h share.
#pragma once

#include "arch/convention.h"
#include "args/values.h"
#include "base/map.h"
#include "types/mangled.h"

struct values {
    struct image *image;
    struct debug_info *debug_info;
    struct mangled_names *mangled_names;
    struct call_sites call_sites;
    struct arena arena;
    struct map layouts;
};

// A call whose values are being placed. There is one for each parameter of the signature.
struct call_placement {
    const struct function *function;
    const struct signature *signature;
    struct value *parameters;
    struct value *result; // NULL if there is none
};

// Gives the values their types, and no places.
struct call_placement call_new(struct values *values, const struct function *function,
                               const struct signature *signature);
// Whether an optimiser may have changed how the function is called.
bool call_is_clone(struct values *values, const struct function *function);
bool call_is_local(const struct function *function);
// Marks the result as guessed unless the code shows that an optimiser has left it in.
void call_doubt_result(struct values *values, struct call_placement call);

struct call_placement call_from_dwarf(struct values *values, const struct function *function,
                                      const struct described_function *described);
// `signature` is the mangled name's own, or a prototype for the same function.
struct call_placement call_from_evidence(struct values *values, const struct function *function,
                                         const struct mangled_function *mangled,
                                         const struct signature *signature);
