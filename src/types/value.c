#include "types/value.h"

#include "types/known.h"

enum { WORD = 8 };

static struct place pieces_place(struct arena *arena, const struct piece *pieces, uint32_t count)
{
    return (struct place){.kind = PLACE_PIECES,
                          .pieces = arena_copy(arena, pieces, count, sizeof *pieces),
                          .piece_count = count};
}

struct value value_from_bits(struct arena *arena, const struct type *type, const struct expr *bits)
{
    uint64_t size = type_size(type);
    struct piece piece = {.value = bits, .size = (uint8_t)(size < WORD ? size : WORD)};
    struct value value = {.type = type};
    if (bits)
        value.place = pieces_place(arena, &piece, 1);
    return value;
}

struct value value_at_address(const struct type *type, const struct expr *address)
{
    return (struct value){
        .type = type, .place = {.kind = address ? PLACE_MEMORY : PLACE_NONE, .address = address}};
}

static uint64_t expr_registers(const struct expr *expr)
{
    if (!expr)
        return 0;
    if (expr->op == EXPR_REGISTER)
        return 1ULL << (expr->value < 63 ? expr->value : 63);
    return expr_registers(expr->a) | expr_registers(expr->b) | expr_registers(expr->c);
}

uint64_t value_registers(const struct value *value)
{
    uint64_t registers = expr_registers(value->place.address);
    for (uint32_t i = 0; i < value->place.piece_count; i++)
        registers |= expr_registers(value->place.pieces[i].value);
    return registers;
}

uint64_t value_byte_mask(uint64_t offset, uint64_t size)
{
    if (offset >= MAX_PIECES_BYTES)
        return 0;
    return (size >= MAX_PIECES_BYTES ? UINT64_MAX : (1ULL << size) - 1) << offset;
}

const struct expr *value_address(struct arena *arena, const struct value *value)
{
    (void)arena;
    bool is_in_memory = value->place.kind == PLACE_MEMORY || value->place.kind == PLACE_STACK;
    return is_in_memory ? value->place.address : NULL;
}

static const struct expr *shift(struct arena *arena, enum expr_op op, const struct expr *a,
                                uint64_t bits)
{
    return bits ? expr_binary(arena, op, a, expr_constant(arena, bits)) : a;
}

// Cuts `piece` down to the `size` bytes at `offset`, and counts from there. False if none is left.
static bool clip_piece(struct arena *arena, struct piece *piece, uint64_t offset, uint64_t size)
{
    uint64_t start = piece->offset > offset ? piece->offset : offset;
    uint64_t end = (uint64_t)piece->offset + piece->size;
    end = end < offset + size ? end : offset + size;
    if (start >= end)
        return false;
    piece->value = shift(arena, EXPR_SHIFT_RIGHT, piece->value, 8 * (start - piece->offset));
    piece->offset = (uint8_t)(start - offset);
    piece->size = (uint8_t)(end - start);
    return true;
}

const struct expr *value_bits(struct arena *arena, const struct value *value, uint64_t offset,
                              uint32_t size)
{
    const struct expr *address = value_address(arena, value);
    if (gaps_overlap(value->gaps, offset, size))
        return NULL;
    if (address)
        return expr_load(arena, expr_offset(arena, address, (int64_t)offset), size);
    if (value->missing_bytes & value_byte_mask(offset, size))
        return NULL;
    const struct expr *bits = NULL;
    for (uint32_t i = 0; i < value->place.piece_count; i++) {
        struct piece piece = value->place.pieces[i];
        if (!clip_piece(arena, &piece, offset, size))
            continue;
        const struct expr *part = expr_extend(arena, piece.value, 8U * piece.size, false);
        part = shift(arena, EXPR_SHIFT_LEFT, part, 8UL * piece.offset);
        bits = bits ? expr_binary(arena, EXPR_OR, bits, part) : part;
    }
    return bits;
}

static struct value derived(const struct value *from, struct value value)
{
    value.name = from->name;
    value.is_guessed = from->is_guessed;
    value.sibling_count = from->sibling_count;
    return value;
}

struct value value_part(struct arena *arena, const struct value *value, uint64_t offset,
                        const struct type *type)
{
    struct value part = derived(value, (struct value){.type = type});
    part.gaps = gaps_from(value->gaps, offset);
    const struct expr *address = value_address(arena, value);
    if (address) {
        bool is_within = offset + type_size(type) <= type_size(value->type);
        part.place = (struct place){.kind = is_within ? value->place.kind : PLACE_MEMORY,
                                    .stack_offset = value->place.stack_offset + (int32_t)offset,
                                    .address = expr_offset(arena, address, (int64_t)offset)};
        return part;
    }
    uint64_t size = type_size(type);
    struct piece pieces[MAX_PIECES_BYTES];
    uint32_t count = 0;
    for (uint32_t i = 0; i < value->place.piece_count && count < COUNT_OF(pieces); i++) {
        pieces[count] = value->place.pieces[i];
        count += clip_piece(arena, &pieces[count], offset, size);
    }
    if (count) {
        part.place = pieces_place(arena, pieces, count);
        if (offset < MAX_PIECES_BYTES)
            part.missing_bytes = value->missing_bytes >> offset & value_byte_mask(0, size);
    }
    return part;
}

// Loads come in sizes that are powers of two, and must not reach past the object.
static const struct expr *bit_field_bits(struct arena *arena, const struct value *value,
                                         const struct type_member *member)
{
    uint32_t size = (member->bit_offset + member->bit_count + 7U) / 8;
    const struct expr *bits = NULL;
    for (uint32_t at = 0, step = WORD; at < size; at += step) {
        while (step > size - at)
            step /= 2;
        const struct expr *part = value_bits(arena, value, member->offset + at, step);
        if (!part)
            return NULL;
        bits = bits ? expr_binary(arena, EXPR_OR, bits,
                                  shift(arena, EXPR_SHIFT_LEFT, part, 8 * at - member->bit_offset))
                    : shift(arena, EXPR_SHIFT_RIGHT, part, member->bit_offset);
    }
    return expr_extend(arena, bits, member->bit_count, type_strip(member->type)->is_signed);
}

struct value value_member(struct arena *arena, const struct value *value,
                          const struct type_member *member)
{
    if (!member->bit_count)
        return value_part(arena, value, member->offset, member->type);
    bool fits = type_size(member->type) <= WORD;
    return derived(value, value_from_bits(arena, member->type,
                                          fits ? bit_field_bits(arena, value, member) : NULL));
}

static const struct expr *float_number(struct arena *arena, const struct value *value)
{
    const struct type *type = type_strip(value->type);
    const struct expr *low = value_bits(arena, value, 0, type->size == 4 ? 4 : WORD);
    if (low && type->format == FLOAT_EXTENDED) {
        const struct expr *high = value_bits(arena, value, WORD, 2);
        return high ? expr_binary(arena, EXPR_FLOAT_FROM_EXTENDED, low, high) : NULL;
    }
    if (!low || type->format != FLOAT_BINARY)
        return NULL;
    return type->size == 4      ? expr_unary(arena, EXPR_FLOAT_FROM_SINGLE, low)
           : type->size == WORD ? low
                                : NULL;
}

const struct expr *value_number(struct arena *arena, const struct value *value)
{
    const struct type *type = type_strip(value->type);
    if (type->kind == TYPE_FLOAT)
        return float_number(arena, value);
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_BOOL && type->kind != TYPE_ENUM &&
        !type_is_pointer(type))
        return NULL;
    uint32_t size = type->size < WORD ? (uint32_t)type->size : WORD;
    const struct expr *bits = type->is_bit_precise ? NULL : value_bits(arena, value, 0, size);
    if (!bits || !type->is_signed)
        return bits;
    if (bits->op == EXPR_ZERO_EXTEND && bits->value == 8UL * size)
        bits = bits->a;
    return expr_extend(arena, bits, 8 * size, true);
}

const struct expr *value_bind(struct arena *arena, const struct expr *expr,
                              const struct value *self)
{
    if (expr->op == EXPR_SELF)
        return value_bits(arena, self, expr->value, expr->size);
    if (expr->op == EXPR_SELF_ADDRESS)
        return value_address(arena, self);
    struct expr copy = *expr;
    const struct expr **operands[] = {&copy.a, &copy.b, &copy.c};
    for (size_t i = 0; i < COUNT_OF(operands) && *operands[i]; i++)
        if (!(*operands[i] = value_bind(arena, *operands[i], self)))
            return NULL;
    return expr_new(arena, copy);
}

struct value value_only_if(struct arena *arena, const struct expr *condition, struct value content)
{
    if (!condition || content.place.kind == PLACE_NONE)
        return derived(&content, (struct value){.type = content.type});
    if (content.place.kind != PLACE_PIECES)
        return derived(
            &content,
            value_at_address(content.type, expr_only_if(arena, condition, content.place.address)));
    struct piece *pieces =
        arena_copy(arena, content.place.pieces, content.place.piece_count, sizeof *pieces);
    for (uint32_t i = 0; i < content.place.piece_count; i++)
        pieces[i].value = expr_only_if(arena, condition, pieces[i].value);
    content.place.pieces = pieces;
    return content;
}

struct value value_unwrap(struct arena *arena, const struct value *value)
{
    struct value held = *value;
    struct known known;
    for (int depth = 0; depth < MAX_LAYOUT_DEPTH && known_describe(arena, held.type, &known) &&
                        known.kind == KNOWN_WRAPPER;
         depth++)
        held = value_part(arena, &held, 0, known.element);
    return held;
}

bool value_dereference(struct arena *arena, const struct value *value, struct value *target)
{
    struct known known;
    struct value found;
    if (value->pointee && type_strip(value->type)->target == value->pointee->type)
        found = *value->pointee;
    else if (type_is_pointer(value->type))
        found =
            value_at_address(type_strip(value->type)->target, value_bits(arena, value, 0, WORD));
    else if (!known_describe(arena, value->type, &known))
        return false;
    else if (known.kind == KNOWN_POINTER)
        found = value_at_address(known.element, value_bind(arena, known.address, value));
    else if (known.kind == KNOWN_OPTIONAL)
        found = value_only_if(arena, value_bind(arena, known.length, value),
                              value_part(arena, value, 0, known.element));
    else
        return false;
    if (type_is_pointer(value->type))
        found.gaps = value->target_gaps;
    *target = derived(value, found);
    target->may_be_derived =
        !value->has_static_target && (type_is_pointer(value->type) || known.kind == KNOWN_POINTER);
    return true;
}

bool value_elements(struct arena *arena, const struct value *value, struct elements *elements)
{
    const struct type *type = type_strip(value->type);
    struct known known;
    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY || type->kind == TYPE_VECTOR) {
        bool is_pointer = type->kind == TYPE_POINTER;
        *elements = (struct elements){
            .type = type->target,
            .address = is_pointer ? value_bits(arena, value, 0, WORD) : value_address(arena, value),
            .count = type->count ? expr_constant(arena, type->count) : NULL,
            .is_text = type_is_text(type->target),
        };
        if (gaps_overlap(value->gaps, 0, type_size(type)))
            elements->address = NULL;
        return true;
    }
    if (!known_describe(arena, type, &known) || known.kind > KNOWN_ARRAY)
        return false;
    *elements = (struct elements){
        .type = known.element,
        .address = known.kind == KNOWN_ARRAY ? value_address(arena, value)
                                             : value_bind(arena, known.address, value),
        .count = value_bind(arena, known.length, value),
        .is_text = known.kind == KNOWN_TEXT,
        .is_wide_text = known.kind == KNOWN_SEQUENCE && known.style,
    };
    if (!elements->count)
        elements->address = NULL;
    return true;
}
