// Registers and operands as the assembler writes them, which is how --context names a register and
// how a sys/sdt.h note says where a probe's arguments are.
#pragma once

#include "image/image.h"
#include "types/value.h"

struct register_part {
    unsigned dwarf_register;
    unsigned offset, size; // in bytes; of a vector register, its first 8
};

// What `--context regs` records. The last is NULL.
extern const char *const operands_general_registers[];

bool operands_find_register(const char *name, struct register_part *part);
// The part is in the low bytes; those above it are not cleared.
const struct expr *operands_read_register(struct arena *arena, const struct register_part *part);

const struct expr *operands_stack_pointer(struct arena *arena);

// One operand without its size, such as "-16(%rbp)", as a value of `type`. It is unavailable if
// the text is not understood, or names a symbol that the image lacks.
struct value operands_parse(struct arena *arena, struct image *image, const char *text,
                            const struct type *type);
