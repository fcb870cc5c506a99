// The layouts that only the C library's functions need.
#pragma once

#include "arch/convention.h"
#include "args/layout.h"

// A copy in that style; or the layout itself, if the style is NULL or for another kind of value.
// Behind a pointer, it is the element that gets the style.
const struct layout *libc_layout_with_style(struct arena *arena, const struct layout *layout,
                                            const char *style);
// A copy whose structs have what libc/functions.txt says about their members. With `has_data`, the
// bytes of an iovec are read too.
const struct layout *libc_layout_with_members(struct arena *arena, const struct layout *layout,
                                              bool has_data, uint32_t max_string);

// The strings at `address`, up to a null pointer.
struct field libc_strings_field(struct arena *arena, const struct expr *address,
                                uint32_t max_string);
// The wide characters at `address`, up to a null one.
struct field libc_wide_field(struct arena *arena, const struct expr *address, uint32_t max_string);
// The values that `format` names; for NULL, strings up to a null pointer.
struct field libc_varargs_field(struct arena *arena, const struct expr *format,
                                const struct varargs_place *place, uint32_t max_string);
