// The prototypes of the C library's functions, as the headers had them when graft was built. graft
// carries them as DWARF, which it first looks at when one is asked for.
#pragma once

#include "libc/identity.h"
#include "types/signature.h"

// A zeroed one is ready. It owns the signatures.
struct libc_prototypes {
    struct arena arena;
    struct image *image;
    struct debug_info *info;
    bool has_tried;
};

void libc_prototypes_fini(struct libc_prototypes *prototypes);

// NULL if the system refuses graft the memory for them.
const struct signature *libc_prototypes_find(struct libc_prototypes *prototypes,
                                             struct libc_identity identity);

// Whether objects of this type are the library's own business, as a FILE or a mutex is.
bool libc_is_opaque(const struct type *type);
