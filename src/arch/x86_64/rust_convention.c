// rustc breaks a call down into scalars, which LLVM then places as it does those of C. A scalar and
// a pair go as they are, other types of up to a word as an integer, and the rest by address.
#include "arch/rust_convention.h"

#include "arch/convention.h"
#include "arch/x86_64/dwarf_registers.h"
#include "base/vec.h"

enum { WORD = 8 };

// Each pair is the first version that may behave so, and the first that surely does.
enum {
    MAYBE_ONE_WORD = 0, // before it, memory of two words went as an integer for a time
    ONE_WORD = 63,
    MAYBE_TWO_WORD_RESULTS = 82, // before it, a pair of any size was returned as it is
    TWO_WORD_RESULTS = 85,
    MAYBE_LLVM_18 = 77, // a distribution may build with an older LLVM
    LLVM_18 = 84,
    MAYBE_LLVM_20 = 86,
    LLVM_20 = 92,
};

struct lowered {
    unsigned count;
    struct rust_scalar scalars[2];
    bool is_by_address;
};

struct scalar_values {
    VEC_OF(struct value);
};

static struct lowered lower(struct rust_reading *reading, const struct type *type)
{
    struct lowered lowered = {0};
    uint64_t size = type_size(type);
    lowered.count = rust_scalars_find(reading, type, lowered.scalars);
    if (lowered.count || !size)
        return lowered;
    if (size <= WORD)
        return (struct lowered){1, .scalars = {{.size = size}}};
    if (size <= 2 * WORD && !rust_reading_is_since(reading, MAYBE_ONE_WORD, ONE_WORD))
        return (struct lowered){1, .scalars = {{.size = size}}};
    return (struct lowered){1, {{.size = WORD}}, .is_by_address = true};
}

static const struct type *c_type_of(struct rust_scalar scalar)
{
    if (scalar.kind == SCALAR_FLOAT)
        return type_builtin(scalar.size > WORD ? "__float128" : "double");
    return type_builtin(scalar.size > WORD ? "__int128" : "long");
}

// The versions of LLVM differ only in 128-bit integers.
static struct dialect dialect_for(struct rust_reading *reading, const struct value *values,
                                  size_t count)
{
    bool has_wide = false;
    for (size_t i = 0; i < count; i++)
        has_wide |= values[i].type->kind == TYPE_INTEGER && values[i].type->size > WORD;
    if (!has_wide || rust_reading_is_since(reading, MAYBE_LLVM_20, LLVM_20))
        return (struct dialect){COMPILER_CLANG, 20};
    return (struct dialect){COMPILER_CLANG,
                            rust_reading_is_since(reading, MAYBE_LLVM_18, LLVM_18) ? 18 : 17};
}

static const struct expr *word_of(struct arena *arena, const struct value *scalar, uint64_t offset)
{
    for (uint32_t i = 0; i < scalar->place.piece_count; i++)
        if (scalar->place.pieces[i].offset == offset)
            return scalar->place.pieces[i].value;
    return value_bits(arena, scalar, offset, WORD);
}

struct piece_list {
    struct piece items[MAX_PIECES_BYTES];
    uint32_t count;
    bool has_failed;
};

static void add_piece(struct piece_list *pieces, const struct expr *bits, uint64_t offset,
                      uint64_t size)
{
    pieces->has_failed |=
        !bits || offset + size > MAX_PIECES_BYTES || pieces->count == COUNT_OF(pieces->items);
    if (!pieces->has_failed)
        pieces->items[pieces->count++] = (struct piece){bits, (uint8_t)offset, (uint8_t)size};
}

static struct place place_of(struct arena *arena, const struct piece_list *pieces)
{
    if (pieces->has_failed)
        return (struct place){.kind = PLACE_NONE};
    return (struct place){.kind = PLACE_PIECES,
                          .pieces =
                              arena_copy(arena, pieces->items, pieces->count, sizeof(struct piece)),
                          .piece_count = pieces->count};
}

// Adds the object at `offset`, given where its scalars are.
static void add_object(struct arena *arena, struct piece_list *pieces,
                       const struct lowered *lowered, const struct value *scalars, uint64_t offset,
                       uint64_t size)
{
    const struct expr *address = lowered->is_by_address ? word_of(arena, scalars, 0) : NULL;
    for (uint64_t at = 0, step = WORD; address && at < size && !pieces->has_failed; at += step) {
        while (step > size - at)
            step /= 2;
        add_piece(pieces,
                  expr_load(arena, expr_offset(arena, address, (int64_t)at), (uint32_t)step),
                  offset + at, step);
    }
    for (unsigned i = 0; !lowered->is_by_address && i < lowered->count; i++) {
        const struct rust_scalar *scalar = &lowered->scalars[i];
        for (uint64_t at = 0; at < scalar->size; at += WORD)
            add_piece(pieces, word_of(arena, &scalars[i], at), offset + scalar->offset + at,
                      scalar->size - at < WORD ? scalar->size - at : WORD);
    }
}

// These two return the scalars that follow the parameter's own.
static const struct value *assemble(struct arena *arena, struct rust_reading *reading,
                                    const struct value *scalars, struct value *value)
{
    struct lowered lowered = lower(reading, value->type);
    struct piece_list pieces = {0};
    if (lowered.is_by_address) {
        value->place = value_at_address(value->type, word_of(arena, scalars, 0)).place;
    } else if (lowered.count == 1 && scalars->place.kind == PLACE_STACK) {
        value->place = scalars->place;
    } else {
        add_object(arena, &pieces, &lowered, scalars, 0, type_size(value->type));
        value->place = place_of(arena, &pieces);
    }
    return scalars + lowered.count;
}

static const struct value *assemble_spread(struct arena *arena, struct rust_reading *reading,
                                           const struct value *scalars, struct value *tuple)
{
    const struct type_body *body = type_body(tuple->type);
    struct piece_list pieces = {0};
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *field = &body->members[i];
        struct lowered lowered = lower(reading, field->type);
        add_object(arena, &pieces, &lowered, scalars, field->offset, type_size(field->type));
        scalars += lowered.count;
    }
    tuple->place = place_of(arena, &pieces);
    return scalars;
}

// Returns whether the result goes through a buffer.
static bool place_result(struct arena *arena, struct rust_reading *reading, struct value *result)
{
    static const unsigned integer_results[] = {DWARF_RAX, DWARF_RDX, DWARF_RCX};
    struct lowered lowered = lower(reading, result->type);
    uint64_t words = 0;
    for (unsigned i = 0; i < lowered.count; i++)
        words += lowered.scalars[i].size > WORD && lowered.scalars[i].kind != SCALAR_FLOAT ? 2 : 1;
    if (lowered.is_by_address || words > COUNT_OF(integer_results) ||
        (type_size(result->type) > 2 * WORD &&
         rust_reading_is_since(reading, MAYBE_TWO_WORD_RESULTS, TWO_WORD_RESULTS))) {
        result->place = value_at_address(result->type, expr_register(arena, DWARF_RAX)).place;
        return true;
    }
    struct piece_list pieces = {0};
    unsigned integers = 0, floats = 0;
    for (const struct rust_scalar *scalar = lowered.scalars;
         scalar < lowered.scalars + lowered.count; scalar++) {
        bool is_float = scalar->kind == SCALAR_FLOAT;
        for (uint32_t at = 0; at < scalar->size; at += WORD) {
            const struct expr *bits =
                is_float ? expr_new(arena, (struct expr){.op = EXPR_REGISTER,
                                                         .value = DWARF_XMM0 + floats,
                                                         .size = at})
                         : expr_register(arena, integer_results[integers++]);
            // Only a bit that is returned alone is extended to a byte.
            if (scalar->is_bit && lowered.count > 1)
                bits = expr_binary(arena, EXPR_AND, bits, expr_constant(arena, 1));
            add_piece(&pieces, bits, scalar->offset + at,
                      scalar->size - at < WORD ? scalar->size - at : WORD);
        }
        floats += is_float;
    }
    result->place = place_of(arena, &pieces);
    return false;
}

static void add_scalars(struct scalar_values *scalars, struct lowered lowered)
{
    for (unsigned i = 0; i < lowered.count; i++)
        vec_push(scalars, (struct value){.type = c_type_of(lowered.scalars[i])});
}

void rust_convention_place(struct arena *arena, struct rust_reading *reading, struct rust_call call)
{
    scoped_vec struct scalar_values scalars = {0};
    bool has_buffer = call.result && place_result(arena, reading, call.result);
    size_t integers = has_buffer + call.hidden_integers, hidden = integers + call.hidden_floats;
    for (size_t i = 0; i < hidden; i++)
        vec_push(&scalars, (struct value){.type = type_builtin(i < integers ? "long" : "double")});
    for (size_t i = 0; i < call.count; i++) {
        const struct type *type = call.parameters[i].type;
        bool is_spread = call.spreads_last && i + 1 == call.count;
        for (size_t field = 0; is_spread && field < type_body(type)->member_count; field++)
            add_scalars(&scalars, lower(reading, type_body(type)->members[field].type));
        if (!is_spread)
            add_scalars(&scalars, lower(reading, type));
    }
    struct dialect dialect = dialect_for(reading, scalars.items, scalars.count);
    vec_push(&scalars, (struct value){0}); // so that there is an end to point to
    convention_place(arena, dialect, NULL, scalars.items, scalars.count - 1);

    const struct value *next = scalars.items + hidden;
    for (size_t i = 0; i < call.count; i++)
        next = (call.spreads_last && i + 1 == call.count ? assemble_spread : assemble)(
            arena, reading, next, &call.parameters[i]);
}

void rust_convention_place_as_c(struct arena *arena, struct rust_reading *reading,
                                struct rust_call call)
{
    convention_place(arena, dialect_for(reading, call.parameters, call.count), call.result,
                     call.parameters, call.count);
}
