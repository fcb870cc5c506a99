// The arguments of a sys/sdt.h probe. Its note lists them as "SIZE@OPERAND", with spaces between:
// a negative size is signed, and an `f` after it is a float.
#pragma once

#include "base/vec.h"
#include "image/image.h"
#include "types/value.h"

struct sdt_operands {
    VEC_OF(struct value);
};

// Adds "arg0", "arg1"... One that is not understood is unavailable.
void sdt_operands_parse(struct arena *arena, struct image *image, const char *text,
                        struct sdt_operands *operands);
