// The arrays that generate.py writes. libc/functions.h reads them.
#pragma once

#include "libc/functions.h"

extern const struct libc_function libc_functions[]; // by name
extern const struct libc_parameter libc_parameters[];
extern const struct libc_note libc_notes[];
extern const struct libc_member libc_members[];
extern const char libc_texts[];
extern const size_t libc_function_count, libc_member_count;
