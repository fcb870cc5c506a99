// Functions in assembly, with or without unwind rules, that a test finds in its own executable.
#pragma once

#include "image/image.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BARE(name, body)                                                                           \
    __asm__(".pushsection .text; .type " #name ", @function; " #name ": " body "; .size " #name    \
            ", . - " #name "; .popsection")
#define FRAMED(name, body) BARE(name, ".cfi_startproc; " body "; .cfi_endproc")
#define PUSH(reg) "push %" #reg "; .cfi_adjust_cfa_offset 8; "
#define POP(reg) "pop %" #reg "; .cfi_adjust_cfa_offset -8; "

static inline const struct function *named(struct image *image, const char *name)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    if (!symbol)
        fail_msg("no symbol %s", name);
    return image_function_at(image, symbol ? symbol->address : 0);
}

static inline struct image *open_self(void)
{
    struct image *image = NULL;
    assert_null(image_open("/proc/self/exe", &image));
    return image;
}
