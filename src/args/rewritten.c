#include "args/rewritten.h"

#include <string.h>

enum { WORD = 8, MAX_WORDS = 4 };

struct gathering {
    struct piece pieces[MAX_PIECES_BYTES];
    uint32_t count;
    uint64_t present_bytes;
};

static void gather(struct gathering *gathering, struct piece piece)
{
    uint64_t bytes = value_byte_mask(piece.offset, piece.size);
    if (!bytes || bytes & gathering->present_bytes)
        return;
    gathering->pieces[gathering->count++] = piece;
    gathering->present_bytes |= bytes;
}

static struct value gathered(struct arena *arena, const struct gathering *gathering,
                             const struct type *type)
{
    struct value value = {.type = type};
    if (gathering->count)
        value.place = (struct place){
            .kind = PLACE_PIECES,
            .pieces = arena_copy(arena, gathering->pieces, gathering->count, sizeof(struct piece)),
            .piece_count = gathering->count};
    value.missing_bytes = value_byte_mask(0, type_size(type)) & ~gathering->present_bytes;
    return value;
}

static uint64_t piece_registers(const struct piece *piece)
{
    return value_registers(
        &(struct value){.place = {.kind = PLACE_PIECES, .pieces = piece, .piece_count = 1}});
}

// The one register in which the pieces within `word` are found, or NULL.
static const struct expr *find_carrier(struct arena *arena, const struct value *located,
                                       const struct piece *word)
{
    uint64_t registers = 0, integers = convention_address_registers();
    for (uint32_t i = 0; i < located->place.piece_count; i++) {
        const struct piece *piece = &located->place.pieces[i];
        if (value_byte_mask(piece->offset, piece->size) &
                value_byte_mask(word->offset, word->size) &&
            !expr_contains(piece->value, EXPR_LOAD))
            registers |= piece_registers(piece);
    }
    if (!registers || registers & (registers - 1) || word->value->op != EXPR_REGISTER ||
        !(registers & integers) != !(piece_registers(word) & integers))
        return NULL;
    return expr_new(arena, (struct expr){.op = EXPR_REGISTER,
                                         .value = (uint64_t)__builtin_ctzll(registers),
                                         .size = word->value->size});
}

// LLVM passes a word whole or not at all. And it has no views, so its location may already be that
// after a first statement such as `n--`.
struct value rewritten_read_llvm_location(struct arena *arena, const struct value *located,
                                          const struct value *expected)
{
    if (located->place.kind != PLACE_PIECES)
        return *located;
    struct gathering gathering = {0};
    for (uint32_t i = 0; !expected->is_guessed && i < expected->place.piece_count; i++) {
        struct piece word = expected->place.pieces[i];
        if ((word.value = find_carrier(arena, located, &word)))
            gather(&gathering, word);
    }
    for (uint32_t i = 0; i < located->place.piece_count; i++) {
        const struct piece *piece = &located->place.pieces[i];
        const struct expr *bits = piece->value;
        bool is_computed = bits->op == EXPR_ADD || bits->op == EXPR_SUBTRACT ||
                           bits->op == EXPR_MULTIPLY || bits->op == EXPR_SHIFT_LEFT;
        if (!is_computed || !piece_registers(piece))
            gather(&gathering, *piece);
    }
    return gathered(arena, &gathering, located->type);
}

// Where the parameter is while the instruction at `address` runs, or NULL.
static const struct expr *find_home(struct values *values, uint64_t address, const char *name,
                                    const struct type *type)
{
    scoped_vec struct lasting_variables variables = {0};
    debug_info_list_lasting(values->debug_info, address, address, &variables);
    const struct expr *unnamed = NULL;
    size_t unnamed_count = 0;
    vec_each (variable, &variables) {
        if (name && variable->name && strcmp(variable->name, name) == 0)
            return variable->place.address;
        if (!name && !variable->name && variable->type == type && !unnamed_count++)
            unnamed = variable->place.address;
    }
    return unnamed_count == 1 && type->is_rust ? unnamed : NULL;
}

// The frame is ready by the first call.
static size_t count_prologue(struct accesses accesses)
{
    size_t count = 0;
    while (count < accesses.count && (!count || accesses.items[count - 1].kind != ACCESS_CALL))
        count++;
    return count;
}

// The argument that a store has copied, be it by way of other slots or from the caller's stack.
static struct rooted find_copied(const struct access *first, const struct access *store)
{
    struct rooted from = store->source;
    if (store->value.root || from.root != ROOT_FRAME)
        return store->value;
    if (!from.id && from.offset >= WORD && from.offset % WORD == 0)
        return (struct rooted){ROOT_STACK_WORD, (uint32_t)from.offset, .offset = 0};
    while (store-- > first)
        if (store->kind == ACCESS_WRITE && rooted_alike(store->place, from) &&
            (uint64_t)(from.offset - store->place.offset) < store->size)
            return store->place.offset == from.offset ? find_copied(first, store)
                                                      : (struct rooted){0};
    return (struct rooted){0};
}

static struct value gather_stores(struct arena *arena, struct accesses accesses, struct rooted slot,
                                  const struct type *type, bool follows_copies)
{
    struct gathering gathering = {0};
    uint64_t size = type_size(type), written_bytes = 0;
    for (size_t i = 0; slot.root && size <= MAX_WORDS * WORD && i < accesses.count; i++) {
        const struct access *access = &accesses.items[i];
        uint64_t at = (uint64_t)(access->place.offset - slot.offset);
        if (access->kind == ACCESS_CALL)
            break;
        if (access->kind != ACCESS_WRITE || !rooted_alike(access->place, slot) || at >= size)
            continue;
        // A push of any register may only make room for the slot.
        if (access->kept_bits == UINT64_MAX)
            continue;
        uint64_t stored = access->size < size - at ? access->size : size - at;
        bool is_first = !(written_bytes & value_byte_mask(at, stored));
        written_bytes |= value_byte_mask(at, stored);
        struct rooted value = follows_copies ? find_copied(accesses.items, access) : access->value;
        for (uint32_t from = 0; is_first && from < stored; from += WORD) {
            const struct expr *bits = accesses_argument_bits(arena, value, from);
            if (bits)
                gather(&gathering,
                       (struct piece){bits, (uint8_t)(at + from),
                                      (uint8_t)(stored - from < WORD ? stored - from : WORD)});
        }
    }
    return gathered(arena, &gathering, type);
}

struct value rewritten_find_spilled(struct values *values, const struct function *function,
                                    const char *name, const struct type *type)
{
    struct accesses accesses = call_graph_accesses(values, function);
    size_t count = count_prologue(accesses);
    uint64_t address = count ? accesses.items[count - 1].address : 0;
    struct rooted slot =
        accesses_frame_slot(values->image, address, find_home(values, address, name, type));
    return gather_stores(&values->arena, accesses, slot, type, false);
}

struct value rewritten_find_unoptimised(struct values *values, const struct function *function,
                                        const char *name, const struct type *type)
{
    struct arena *arena = &values->arena;
    struct accesses accesses = call_graph_accesses(values, function);
    size_t count = count_prologue(accesses);
    // An address may stay in its register up to the first call.
    for (size_t i = count - 1; count && i <= count && i < accesses.count; i++) {
        uint64_t address = accesses.items[i].address;
        const struct expr *home = find_home(values, address, name, type);
        bool is_indirect = home && home->op == EXPR_LOAD;
        struct rooted slot =
            accesses_frame_slot(values->image, address, is_indirect ? home->a : home);
        if (!slot.root)
            continue;
        struct value stored =
            gather_stores(arena, accesses, slot, is_indirect ? type_builtin("size_t") : type, true);
        return is_indirect ? value_at_address(type, value_bits(arena, &stored, 0, WORD)) : stored;
    }
    return (struct value){.type = type};
}

struct value rewritten_simplify_passed(struct values *values, const struct function *function,
                                       struct value passed)
{
    if (passed.place.piece_count != 1 || passed.missing_bytes)
        return passed;
    const struct expr *choice = passed.place.pieces->value, *first = choice->b;
    size_t count = 0;
    for (; choice->op == EXPR_SELECT && choice->b->op == EXPR_CONSTANT &&
           choice->b->value == first->value;
         choice = choice->c)
        count++;
    bool is_constant = count && choice->op != EXPR_SELECT &&
                       count == call_graph_informed_callers(values, function).count;
    return is_constant ? value_from_bits(&values->arena, passed.type, first) : passed;
}
