#include "arch/go_convention.h"

#include "arch/x86_64/dwarf_registers.h"

enum { WORD = 8, FLOAT_REGISTERS = 15, MAX_PARTS_VISITED = 4096 };

static const uint8_t integer_registers[] = {DWARF_RAX, DWARF_RBX, DWARF_RCX, DWARF_RDI, DWARF_RSI,
                                            DWARF_R8,  DWARF_R9,  DWARF_R10, DWARF_R11};

bool go_convention_take(struct go_allocator *allocator, struct go_registers wanted)
{
    struct go_registers *used = &allocator->used;
    if (allocator->is_abi0 || used->integers + wanted.integers > COUNT_OF(integer_registers) ||
        used->floats + wanted.floats > FLOAT_REGISTERS)
        return false;
    used->integers += wanted.integers;
    used->floats += wanted.floats;
    return true;
}

struct splitting {
    struct go_allocator allocator;
    unsigned count, visited;
    struct {
        unsigned number;
        uint64_t offset, size;
    } parts[COUNT_OF(integer_registers) + FLOAT_REGISTERS];
};

static bool split(struct splitting *splitting, const struct type *type, uint64_t offset)
{
    type = type_strip(type);
    if (splitting->visited++ > MAX_PARTS_VISITED)
        return false;
    if (type->kind == TYPE_ARRAY)
        return !type->count || (type->count == 1 && split(splitting, type->target, offset));
    if (type->kind == TYPE_COMPLEX)
        return split(splitting, type->target, offset) &&
               split(splitting, type->target, offset + type->target->size);
    if (type->kind == TYPE_STRUCT) {
        const struct type_body *body = type_body(type);
        for (size_t i = 0; i < body->member_count; i++)
            if (!split(splitting, body->members[i].type, offset + body->members[i].offset))
                return false;
        return true;
    }
    bool is_float = type->kind == TYPE_FLOAT;
    struct go_registers before = splitting->allocator.used;
    if (!go_convention_take(&splitting->allocator, (struct go_registers){!is_float, is_float}))
        return false;
    splitting->parts[splitting->count].number =
        is_float ? DWARF_XMM0 + before.floats : integer_registers[before.integers];
    splitting->parts[splitting->count].offset = offset;
    splitting->parts[splitting->count++].size = type->size;
    return true;
}

struct place go_convention_stack(struct arena *arena, uint64_t offset)
{
    if (offset > INT32_MAX - WORD)
        return (struct place){.kind = PLACE_NONE};
    int32_t above = (int32_t)offset + WORD; // the return address
    return (struct place){.kind = PLACE_STACK,
                          .stack_offset = above,
                          .address = expr_offset(arena, expr_register(arena, DWARF_RSP), above)};
}

bool go_convention_place(struct arena *arena, struct go_allocator *allocator, struct value *value)
{
    uint64_t size = type_size(value->type), alignment = type_alignment(value->type);
    struct splitting splitting = {.allocator = *allocator};
    if (!size || !split(&splitting, value->type, 0)) {
        allocator->stack += -allocator->stack % alignment;
        value->place = size ? go_convention_stack(arena, allocator->stack)
                            : (struct place){.kind = PLACE_PIECES};
        allocator->stack += size;
        return false;
    }
    *allocator = splitting.allocator;
    struct piece *pieces = arena_alloc(arena, splitting.count, sizeof *pieces);
    for (unsigned i = 0; i < splitting.count; i++)
        pieces[i] =
            (struct piece){expr_register(arena, splitting.parts[i].number),
                           (uint8_t)splitting.parts[i].offset, (uint8_t)splitting.parts[i].size};
    value->place = size > MAX_WIDE_BYTES ? (struct place){.kind = PLACE_NONE}
                                         : (struct place){.kind = PLACE_PIECES,
                                                          .pieces = pieces,
                                                          .piece_count = splitting.count};
    return true;
}

void go_convention_turn(struct go_allocator *allocator)
{
    allocator->used = (struct go_registers){0};
    allocator->stack += -allocator->stack % WORD;
}

struct go_evidence go_convention_judge(const struct value *located)
{
    struct go_evidence evidence = {0};
    uint64_t registers = value_registers(located);
    for (unsigned i = COUNT_OF(integer_registers); i-- > 0;) {
        if (registers >> integer_registers[i] & 1) {
            evidence.registers |= 1ULL << integer_registers[i];
            evidence.first.integers = i;
        }
    }
    uint64_t floats = registers >> DWARF_XMM0 & ((1U << FLOAT_REGISTERS) - 1);
    evidence.registers |= floats << DWARF_XMM0;
    evidence.first.floats = floats ? (unsigned)__builtin_ctzll(floats) : 0;

    const struct piece *piece = located->place.piece_count ? located->place.pieces : NULL;
    if (piece && !piece->offset && piece->value->op == EXPR_REGISTER && piece->value->value < 64)
        evidence.at_start = 1ULL << piece->value->value & evidence.registers;
    const struct expr *address = piece && !piece->offset && piece->value->op == EXPR_LOAD
                                     ? piece->value->a
                                     : located->place.address;
    evidence.is_in_memory = !evidence.registers && address && address->op == EXPR_ADD &&
                            address->a->op == EXPR_REGISTER && address->a->value == DWARF_RSP &&
                            address->b->op == EXPR_CONSTANT && address->b->value - WORD < INT32_MAX;
    evidence.offset = evidence.is_in_memory ? address->b->value - WORD : 0;
    return evidence;
}
