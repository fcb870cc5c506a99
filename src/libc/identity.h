// Tells the C library's and OpenSSL's functions from a program's own that have the same names.
#pragma once

#include "image/image.h"
#include "libc/functions.h"

struct libc_identity {
    const struct libc_function *function; // NULL unless it surely is the library's
    bool is_glibc;
};

// `symbol` is the name that was asked for, or NULL; the function's other names are tried after it.
struct libc_identity libc_identify(struct image *image, const struct function *function,
                                   const char *symbol);
