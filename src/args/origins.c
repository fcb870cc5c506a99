#include "args/origins.h"

enum { MAX_LOADS = 3 };

// A byte of a register or, with loads, the memory that is reached by adding each offset in turn.
struct byte_origin {
    bool is_known;
    unsigned loads;
    uint64_t reg, offsets[MAX_LOADS + 1];
};

static struct byte_origin origin_in_bits(const struct expr *bits, uint64_t byte);

static struct byte_origin origin_in_memory(const struct expr *address, uint64_t offset)
{
    for (; address->op == EXPR_ADD && address->b->op == EXPR_CONSTANT; address = address->a)
        offset += address->b->value;
    struct byte_origin origin = origin_in_bits(address, 0);
    origin.is_known &= origin.loads < MAX_LOADS;
    if (origin.is_known)
        origin.offsets[++origin.loads] = offset;
    return origin;
}

static struct byte_origin origin_in_bits(const struct expr *bits, uint64_t byte)
{
    bool has_constant = bits->b && bits->b->op == EXPR_CONSTANT;
    if (bits->op == EXPR_REGISTER)
        return (struct byte_origin){true, .reg = bits->value, .offsets = {bits->size + byte}};
    if (bits->op == EXPR_LOAD && byte < bits->size)
        return origin_in_memory(bits->a, byte);
    if ((bits->op == EXPR_ZERO_EXTEND && 8 * byte < bits->value) ||
        (bits->op == EXPR_AND && has_constant && !byte))
        return origin_in_bits(bits->a, byte);
    if (bits->op == EXPR_SHIFT_RIGHT && has_constant && bits->b->value % 8 == 0)
        return origin_in_bits(bits->a, byte + bits->b->value / 8);
    return (struct byte_origin){0};
}

static struct byte_origin origin_of(const struct value *value, uint64_t offset)
{
    const struct place *place = &value->place;
    if (place->kind == PLACE_MEMORY || place->kind == PLACE_STACK)
        return origin_in_memory(place->address, offset);
    for (uint32_t i = 0; i < place->piece_count; i++)
        if (offset - place->pieces[i].offset < place->pieces[i].size)
            return origin_in_bits(place->pieces[i].value, offset - place->pieces[i].offset);
    return (struct byte_origin){0};
}

// Those from which a byte is taken or calculated.
static uint64_t registers_of(const struct value *value, uint64_t offset)
{
    const struct place *place = &value->place;
    if (place->kind != PLACE_PIECES)
        return value_registers(value);
    for (uint32_t i = 0; i < place->piece_count; i++)
        if (offset - place->pieces[i].offset < place->pieces[i].size)
            return value_registers(&(struct value){
                .place = {.kind = PLACE_PIECES, .pieces = &place->pieces[i], .piece_count = 1}});
    return 0;
}

bool origins_conflict(const struct value *a, const struct value *b)
{
    uint64_t size = type_size(a->type);
    for (uint64_t offset = 0; offset < size && offset < MAX_PIECES_BYTES; offset++) {
        struct byte_origin first = origin_of(a, offset), second = origin_of(b, offset);
        if (!first.is_known || !second.is_known) {
            uint64_t of_a = registers_of(a, offset), of_b = registers_of(b, offset);
            if (of_a && of_b && !(of_a & of_b))
                return true;
            continue;
        }
        bool is_same = first.reg == second.reg && first.loads == second.loads;
        for (unsigned i = 0; i <= first.loads; i++)
            is_same &= first.offsets[i] == second.offsets[i];
        if (!is_same)
            return true;
    }
    return false;
}
