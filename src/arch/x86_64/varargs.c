// The `...` and the va_list of section 3.5.7 of the psABI.
#include "abi/varargs.h"

#include "arch/convention.h"
#include "arch/x86_64/dwarf_registers.h"

enum { WORD = 8, VECTOR = 16, INTEGER_REGISTERS = 6, FLOAT_REGISTERS = 8 };
enum { INTEGER_OFFSET_AT = 0, FLOAT_OFFSET_AT = 4, OVERFLOW_AT = 8, SAVE_AREA_AT = 16 };

static const struct expr *own(struct arena *arena, size_t offset)
{
    return expr_self(arena, offset, WORD);
}

// The register of number `index` among those from `from` up to `to`.
static const struct expr *choose(struct arena *arena, const unsigned *registers, unsigned from,
                                 unsigned to)
{
    if (to - from <= 1)
        return to > from ? expr_register(arena, registers[from]) : expr_constant(arena, 0);
    unsigned middle = (from + to) / 2;
    const struct expr *index = own(arena, offsetof(struct varargs_source, index));
    return expr_select(arena, expr_binary(arena, EXPR_LESS, index, expr_constant(arena, middle)),
                       choose(arena, registers, from, middle),
                       choose(arena, registers, middle, to));
}

struct varargs_place convention_place_varargs(struct arena *arena, size_t integer_count)
{
    static const unsigned integers[] = {DWARF_RDI, DWARF_RSI, DWARF_RDX,
                                        DWARF_RCX, DWARF_R8,  DWARF_R9};
    unsigned floats[FLOAT_REGISTERS];
    for (unsigned i = 0; i < FLOAT_REGISTERS; i++)
        floats[i] = DWARF_XMM0 + i;
    unsigned used = integer_count < INTEGER_REGISTERS ? (unsigned)integer_count : INTEGER_REGISTERS;
    return (struct varargs_place){
        .stack = expr_offset(arena, expr_register(arena, DWARF_RSP),
                             WORD * (int64_t)(1 + integer_count - used)),
        .integer_count = expr_constant(arena, INTEGER_REGISTERS - used),
        .float_count = expr_constant(arena, FLOAT_REGISTERS),
        .integer_area = expr_constant(arena, 0),
        .float_area = expr_constant(arena, 0),
        .integer = choose(arena, integers + used, 0, INTEGER_REGISTERS - used),
        .floating = choose(arena, floats, 0, FLOAT_REGISTERS),
    };
}

static const struct expr *count_left(struct arena *arena, const struct expr *offset, uint64_t end,
                                     uint64_t stride)
{
    const struct expr *limit = expr_constant(arena, end);
    const struct expr *bytes = expr_binary(arena, EXPR_SUBTRACT, limit, offset);
    return expr_select(arena, expr_binary(arena, EXPR_LESS, offset, limit),
                       expr_binary(arena, EXPR_DIVIDE, bytes, expr_constant(arena, stride)),
                       expr_constant(arena, 0));
}

static const struct expr *load_saved(struct arena *arena, size_t area_offset, uint64_t stride)
{
    const struct expr *index = own(arena, offsetof(struct varargs_source, index));
    const struct expr *skipped =
        expr_binary(arena, EXPR_MULTIPLY, index, expr_constant(arena, stride));
    return expr_load(arena, expr_binary(arena, EXPR_ADD, own(arena, area_offset), skipped), WORD);
}

struct varargs_place convention_place_va_list(struct arena *arena, const struct expr *list)
{
    enum { INTEGERS_END = INTEGER_REGISTERS * WORD };
    const struct expr *integers = expr_load(arena, expr_offset(arena, list, INTEGER_OFFSET_AT), 4);
    const struct expr *floats = expr_load(arena, expr_offset(arena, list, FLOAT_OFFSET_AT), 4);
    const struct expr *area = expr_load(arena, expr_offset(arena, list, SAVE_AREA_AT), WORD);
    return (struct varargs_place){
        .stack = expr_load(arena, expr_offset(arena, list, OVERFLOW_AT), WORD),
        .integer_count = count_left(arena, integers, INTEGERS_END, WORD),
        .float_count = count_left(arena, floats, INTEGERS_END + FLOAT_REGISTERS * VECTOR, VECTOR),
        .integer_area = expr_binary(arena, EXPR_ADD, area, integers),
        .float_area = expr_binary(arena, EXPR_ADD, area, floats),
        .integer = load_saved(arena, offsetof(struct varargs_source, integer_area), WORD),
        .floating = load_saved(arena, offsetof(struct varargs_source, float_area), VECTOR),
    };
}
